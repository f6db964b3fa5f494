import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Loaded } from "./feedback.js";

interface Props<Module> {
  name: string;
  load: () => Promise<Module>;
  children: (module: Module) => ReactNode;
}

/** Loads a module when it is first shown. This does not use `lazy`, because React holds a suspended view back for 300 ms. */
export function Lazy<Module>({ name, load, children }: Props<Module>): ReactNode {
  const code = useQuery({
    queryKey: [name, {}],
    queryFn: load,
    staleTime: "static",
    gcTime: Infinity,
    structuralSharing: false,
  });
  return <Loaded query={code}>{children}</Loaded>;
}
