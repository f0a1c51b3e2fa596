import { useEffect, useState, type ComponentType, type ReactNode } from "react";

/**
 * A component whose code is fetched when it is first needed. Unlike `React.lazy`, it shows as soon as the code is
 * there: Suspense holds its fallback for 300 ms, which is longer than a page takes to load.
 */
export function split<Props extends object>(
  load: () => Promise<{ default: ComponentType<Props> }>,
  meanwhile: (props: Props) => ReactNode = () => null,
) {
  let loaded: { default: ComponentType<Props> } | undefined;
  const preload = async () => (loaded = await load());

  function Split(props: Props) {
    const [module, setModule] = useState<typeof loaded | Error>(loaded);
    useEffect(() => {
      if (!module)
        preload().then(setModule, (cause: unknown) =>
          setModule(new Error("part of the dashboard is missing; the server may have been upgraded", { cause })),
        );
    }, [module]);
    if (module instanceof Error) throw module;
    return module ? <module.default {...props} /> : meanwhile(props);
  }
  return Object.assign(Split, { preload });
}
