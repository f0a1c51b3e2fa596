import { Paperclip } from "lucide-react";
import { bytes, type Maybe } from "../lib/format";

/** Shows an image that the trace itself holds. Nothing is ever fetched on a trace's say-so. */
export function Media({ uri, description }: { uri: string; description?: Maybe<string> }) {
  if (/^data:image\/(png|jpe?g|gif|webp|avif);base64,/i.test(uri)) {
    return <img className="media" src={uri} alt={description || "Image in the message"} />;
  }
  return (
    <span className="attachment">
      <Paperclip />
      <span>
        {description || "Media"},{" "}
        {uri.startsWith("data:") ? `${bytes(uri.length)} inline` : `not fetched: ${uri.slice(0, 300)}`}
      </span>
    </span>
  );
}
