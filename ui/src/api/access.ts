import { useQuery } from "@tanstack/react-query";
import { sessionQuery } from "./queries";

/** A read key is offered nothing that it would be refused. */
export function useIsAdmin(): boolean {
  return useQuery(sessionQuery).data?.scope === "admin";
}
