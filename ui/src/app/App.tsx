import { useQuery } from "@tanstack/react-query";
import { Link, Route, Switch, useLocation } from "wouter";
import { newestRunQuery, sessionQuery } from "../api/queries";
import { Empty } from "../components/States";
import { CrashGuard } from "./CrashGuard";
import { ConnectPage, PAGES, RunPage } from "./pages";
import { SignIn } from "./SignIn";
import { TopBar } from "./TopBar";

export function App() {
  const [path] = useLocation();
  const session = useQuery(sessionQuery).data;
  const isEmpty = useQuery(newestRunQuery).data === null;
  if (session && !session.scope) return <SignIn />;
  return (
    <div className="app">
      <a className="skip-link" href="#main">
        Skip to content
      </a>
      <TopBar />
      <main id="main">
        <CrashGuard key={path}>
          <Switch>
            {PAGES.map(({ path, filtered, page }) => (
              <Route key={path} path={path} component={isEmpty && filtered ? ConnectPage : page} />
            ))}
            <Route path="/runs/:id">{({ id }) => <RunPage id={id} />}</Route>
            <Route path="/connect" component={ConnectPage} />
            <Route>
              <title>Not found · Hopscope</title>
              <Empty title="There is no such page">
                <Link href="/">Go to the overview</Link>
              </Empty>
            </Route>
          </Switch>
        </CrashGuard>
      </main>
    </div>
  );
}
