import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Media } from "./Media";

const COMPONENTS: Components = {
  img: ({ src, alt }) => <Media uri={src ?? ""} description={alt} />,
  a: ({ href = "", children }) =>
    /^https?:\/\//i.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noreferrer noopener">
        {children}
      </a>
    ) : (
      <span title={href}>{children}</span>
    ),
  input: ({ checked }) => (checked ? "☑" : "☐"),
};

/** HTML in the text is shown as text. Addresses pass through unchanged, because `img` and `a` above vet them. */
export default function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <ReactMarkdown
        remarkPlugins={[[remarkGfm, { singleTilde: false }]]}
        components={COMPONENTS}
        urlTransform={(url) => url}
      >
        {text}
      </ReactMarkdown>
    </div>
  );
}
