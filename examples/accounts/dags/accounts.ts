import { context, dag, fail, type Flow, notYet, task, taskGroup, type XComArg } from "taskflow-ts";
import { http, HttpError } from "taskflow-ts/operators";
import { z } from "zod";

const CALLS_API = { pool: "files_api", retries: 3, retryDelay: "1s", retryBackoff: true };

/** Waits out a rate limit with no slot held and no retry spent. Another refusal would only come again, so it is final. */
async function get<T>(parts: string[], response: z.ZodType<T>): Promise<T> {
  try {
    return await http({ connection: "files", path: `/${parts.map(encodeURIComponent).join("/")}`, response });
  } catch (error) {
    if (!(error instanceof HttpError) || error.status >= 500) throw error;
    if (error.status !== 429) fail(error.message);
    return notYet({ every: (Number(error.headers["retry-after"]) || 1) * 1000, timeout: "10m" });
  }
}

@dag({ id: "accounts", description: "Adds up the size of every account's files." })
export class Accounts {
  @task(CALLS_API)
  listAccounts() {
    return get(["accounts"], z.array(z.string()));
  }

  @task(CALLS_API)
  listFiles(account: string) {
    context().label(account);
    return get(["accounts", account, "files"], z.array(z.string()));
  }

  @task(CALLS_API)
  download({ account, file }: { account: string; file: string }) {
    context().label(`${account}/${file}`);
    return get(["accounts", account, "files", file], z.object({ bytes: z.int() }));
  }

  @task()
  subtotal(account: string, files: { bytes: number }[]) {
    return { account, bytes: files.reduce((sum, { bytes }) => sum + bytes, 0) };
  }

  @task()
  report(subtotals: { account: string; bytes: number }[]) {
    return Object.fromEntries(subtotals.map(({ account, bytes }) => [account, bytes]));
  }

  @taskGroup()
  account(this: Flow<Accounts>, account: XComArg<string>) {
    const files = this.download.partial({ account }).expand({ file: this.listFiles(account) });
    return this.subtotal(account, files);
  }

  flow(this: Flow<Accounts>) {
    return this.report(this.account.expand(this.listAccounts()));
  }
}
