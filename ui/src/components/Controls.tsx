import { Check, Copy, type LucideIcon } from "lucide-react";
import { useState, type ComponentProps, type ReactNode } from "react";
import { words } from "../lib/format";

export function IconButton({
  icon: Icon,
  label,
  ...rest
}: { icon: LucideIcon; label: string } & ComponentProps<"button">) {
  return (
    <button type="button" className="button quiet icon" aria-label={label} title={label} {...rest}>
      <Icon />
    </button>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [copied, setCopied] = useState(false);
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!window.isSecureContext) return null;
  const copy = () => void navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <IconButton icon={copied ? Check : Copy} label={label} onClick={copy} onPointerLeave={() => setCopied(false)} />
  );
}

interface ChoicesProps<T> {
  label: string;
  look: "tabs" | "segments";
  choices: readonly T[];
  value: string;
  onChange: (choice: T) => void;
  render?: (choice: T) => ReactNode;
}

export function Choices<T extends string>({ label, look, choices, value, onChange, render = words }: ChoicesProps<T>) {
  return (
    <div className={look} role="group" aria-label={label}>
      {choices.map((choice) => (
        <button key={choice} type="button" aria-pressed={choice === value} onClick={() => onChange(choice)}>
          {render(choice)}
        </button>
      ))}
    </div>
  );
}
