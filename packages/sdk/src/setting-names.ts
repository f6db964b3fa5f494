/** Whether `name` can name a pool, a Variable or a connection. A URL would drop `.` and `..` from the API's paths. */
export function isSettingName(name: string, longest: number): boolean {
  return name.length <= longest && !/^\.{0,2}$|[\p{Cc}\p{Cs}]/u.test(name);
}

/** What `isSettingName` accepts, for errors. */
export function settingNameForm(longest: number): string {
  return `1 to ${longest} printable characters, other than "." or ".."`;
}
