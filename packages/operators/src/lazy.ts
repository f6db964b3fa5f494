/** Makes a function that imports a module on its first call. Asking Node again would take as long as a quick task. */
export function lazy<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loaded: Promise<Module> | undefined;
  return () => (loaded ??= load());
}
