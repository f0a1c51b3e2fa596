import type { LucideIcon } from "lucide-react";
import { useState, type ReactNode } from "react";
import { IconButton } from "./Controls";

interface DialogButtonProps {
  icon?: LucideIcon;
  label: string;
  look?: "plain" | "quiet" | "icon";
  children: (close: () => void) => ReactNode;
}

/** A button, and the dialog that it opens. */
export function DialogButton({ icon: Icon, label, look = "plain", children }: DialogButtonProps) {
  const [isOpen, setIsOpen] = useState(false);
  const open = () => setIsOpen(true);
  return (
    <>
      {look === "icon" && Icon ? (
        <IconButton icon={Icon} label={label} onClick={open} />
      ) : (
        <button type="button" className={look === "quiet" ? "button quiet" : "button"} onClick={open}>
          {Icon && <Icon />}
          {label}
        </button>
      )}
      {isOpen && children(() => setIsOpen(false))}
    </>
  );
}
