/** The environment for TypeScript and esbuild, which are Go programs. Collecting less often saves each a fifth of its time. */
export function goEnvironment(): NodeJS.ProcessEnv {
  return { GOGC: "400", ...process.env };
}
