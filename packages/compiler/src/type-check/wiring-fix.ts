const FIXES: [RegExp, string][] = [
  [
    /^Property '.+' does not exist on type 'Flow<[^']*'\. \[/,
    "Wiring reaches the public members of its class. Declare this one, and drop `private` or `protected` if it has one.",
  ],
  [
    /match needs a union of literals/,
    'Give the task a return type such as "small" | "large", or the param a z.enum(), so that the arms cover every value.',
  ],
];

/** What to do about a type error whose text speaks of the SDK's types. Other errors say it themselves, and get "". */
export function wiringFix(message: string): string {
  return FIXES.find(([pattern]) => pattern.test(message))?.[1] ?? "";
}
