import { useMutation, useQuery } from "@tanstack/react-query";
import { Keyboard, LogOut, Moon, Plug, Sun } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { api, body } from "../api/client";
import { chooseProject } from "../api/project";
import { newestRunQuery, sessionQuery } from "../api/queries";
import { DemoBadge } from "../components/Badges";
import { IconButton } from "../components/Controls";
import { useHotkeys } from "../lib/hotkeys";
import { toggleTheme, useTheme } from "../lib/theme";
import { href, useParams } from "../lib/url";
import { PAGES } from "./pages";
import { Shortcuts } from "./Shortcuts";

export function TopBar() {
  const [path, navigate] = useLocation();
  const [params] = useParams();
  const theme = useTheme();
  const session = useQuery(sessionQuery).data;
  const newest = useQuery(newestRunQuery).data;
  const [showsKeys, setShowsKeys] = useState(false);
  const signOut = useMutation({
    mutationFn: () => body(api.DELETE("/api/session")),
    onSuccess: () => location.reload(),
  });
  const links = PAGES.map((page) => ({ ...page, to: href(page.path, { q: page.filtered ? params.get("q") : null }) }));
  useHotkeys({
    ...Object.fromEntries(links.map(({ key, to }) => [`g ${key}`, () => navigate(to)])),
    "?": () => setShowsKeys(true),
  });
  const projects = new Set([...(session?.projects ?? []), session?.project ?? "default"]);
  return (
    <header className="top-bar">
      <Link href="/" className="brand">
        <img src="/favicon.svg" alt="" width={22} height={22} />
        Hopscope
      </Link>
      {projects.size > 1 && (
        <select
          aria-label="Project"
          value={session?.project ?? ""}
          onChange={(event) => chooseProject(event.target.value)}
        >
          {[...projects].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      <nav aria-label="Pages">
        {links.map((link) => (
          <Link
            key={link.path}
            href={link.to}
            aria-current={`/${path.split("/")[1] ?? ""}` === link.path ? "page" : undefined}
          >
            {link.name}
          </Link>
        ))}
      </nav>
      {newest && <DemoBadge run={newest} />}
      <div className="row tight">
        <Link href="/connect" className="button quiet">
          <Plug /> Connect
        </Link>
        <IconButton icon={Keyboard} label="Keyboard shortcuts" onClick={() => setShowsKeys(true)} />
        <IconButton
          icon={theme === "dark" ? Sun : Moon}
          label={`Use the ${theme === "dark" ? "light" : "dark"} theme`}
          onClick={toggleTheme}
        />
        {session?.keys_required && <IconButton icon={LogOut} label="Sign out" onClick={() => signOut.mutate()} />}
      </div>
      {showsKeys && <Shortcuts onClose={() => setShowsKeys(false)} />}
    </header>
  );
}
