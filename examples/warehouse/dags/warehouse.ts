import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { approval, chain, context, dag, type Flow, match, notYet, type Params, task, triggerDag } from "taskflow-ts";
import { sql } from "taskflow-ts/operators";
import { z } from "zod";

const warehouse = sql("warehouse");
const ReportParams = z.object({ day: z.iso.date() });

@dag({ id: "revenue_report", params: ReportParams })
export class RevenueReport {
  @task()
  async total(day: string) {
    const [row] = await warehouse<{ cents: number }>`SELECT sum(cents) AS cents FROM sales WHERE day = ${day}`;
    return { day, cents: row?.cents ?? 0 };
  }

  flow(this: Flow<RevenueReport>, params: Params<typeof ReportParams>) {
    return this.total(params.day);
  }
}

@dag({
  id: "daily_load",
  description: "Loads the sales of the day before.",
  schedule: "0 5 * * *",
  timezone: "Europe/Berlin",
  sla: "2h",
  onSlaMiss: ({ logicalDate }) => console.warn("The load is late:", logicalDate),
})
export class DailyLoad {
  @task()
  waitForExport() {
    const day = context().dataInterval.start.toISOString().slice(0, 10);
    const file = `incoming/${day}.csv`;
    return existsSync(file) ? { day, file } : notYet({ every: "30s", timeout: "6h" });
  }

  @task({ retries: 2 })
  async stage(day: string, file: string) {
    const rows = (await readFile(file, "utf8")).match(/\d+/g)?.map((cents) => [day, Number(cents)]) ?? [];
    await warehouse`
      CREATE TABLE IF NOT EXISTS staging (day TEXT, cents INTEGER);
      DELETE FROM staging WHERE day = ${day}`;
    if (rows.length > 0) await warehouse`INSERT INTO staging VALUES ${rows}`;
    return { looksShort: rows.length < 2 };
  }

  @task({ retries: 2 })
  async publish(day: string, note: string | undefined) {
    await warehouse`
      CREATE TABLE IF NOT EXISTS sales (day TEXT, cents INTEGER, note TEXT);
      DELETE FROM sales WHERE day = ${day};
      INSERT INTO sales SELECT day, cents, ${note ?? null} FROM staging WHERE day = ${day}`;
  }

  flow(this: Flow<DailyLoad>) {
    const { day, file } = this.waitForExport();
    const form = z.object({ note: z.string() });
    const note = match(this.stage(day, file).looksShort, {
      true: () => approval("review", { prompt: "The export looks short. Publish it?", form, timeout: "1d" }).note,
      false: () => undefined,
    });
    const published = this.publish(day, note);
    const report = triggerDag(RevenueReport, { params: { day }, wait: true });
    chain(published, report);
    return report.result;
  }
}
