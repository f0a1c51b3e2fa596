import { Dialog } from "../components/Dialog";
import { PAGES } from "./pages";

const GROUPS: Record<string, [keys: string, action: string][]> = {
  "Go to": PAGES.map(({ key, name }) => [`g ${key}`, name]),
  "Lists and runs": [
    ["/", "Filter, or search the run"],
    ["j k", "Next and previous row"],
    ["← →", "Fold and unfold a span"],
    ["1 2 3 4 5", "Views of a run"],
    ["[ ]", "Previous and next run"],
    ["+ - 0", "Zoom in, out and to fit"],
    ["z", "Zoom to the span"],
    ["Esc", "Close the span"],
    ["?", "These shortcuts"],
  ],
};

export function Shortcuts({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose} wide>
      <div className="columns">
        {Object.entries(GROUPS).map(([title, shortcuts]) => (
          <section key={title} className="stack tight">
            <h3 className="label">{title}</h3>
            {shortcuts.map(([keys, action]) => (
              <div key={keys} className="row tight">
                <span className="grow">{action}</span>
                {keys.split(" ").map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </div>
            ))}
          </section>
        ))}
      </div>
    </Dialog>
  );
}
