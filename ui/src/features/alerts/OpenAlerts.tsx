import { Async } from "../../components/States";
import { count } from "../../lib/format";
import { AlertRow } from "./AlertRow";
import { useAlerts } from "./useAlerts";

export function OpenAlerts() {
  return (
    <Async query={useAlerts({ state: "open", limit: 3 })}>
      {({ pages: [page] }) =>
        page?.alerts.length ? (
          <>
            <h3 className="label list-head">
              Latest of {count(page.total)}
              {page.total_capped && "+"} open in the project
            </h3>
            <ul className="entries brief">
              {page.alerts.map((alert) => (
                <AlertRow key={alert.id} alert={alert} />
              ))}
            </ul>
          </>
        ) : (
          <p className="list-end">No open alerts</p>
        )
      }
    </Async>
  );
}
