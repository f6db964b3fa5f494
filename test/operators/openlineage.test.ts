import { datasetOf, type RunEvent, runEvents } from "@taskflow/operators/openlineage/events";
import { openLineage } from "@taskflow/operators/openlineage/listener";
import { runDag } from "@taskflow/runtime/testing/run-dag";
import { context, dag, empty, type Flow, notYet, skip, task, variable } from "@taskflow/sdk/entries/index";
import { expect, test } from "vitest";
import { z } from "zod";
import { startHttp } from "../support/loopback.js";
import { createProject } from "../support/project.js";

// What the OpenLineage specification 2-0-2 requires of a run event, and of the facets that Taskflow sends.
const SPEC = "https://openlineage.io/spec";
const time = z.iso.datetime({ offset: true });
const named = z.object({ namespace: z.string(), name: z.string() });
const facet = (version: string, name: string, fields: z.ZodRawShape) =>
  z.object({
    _producer: z.url(),
    _schemaURL: z.literal(`${SPEC}/facets/${version}/${name}.json#/$defs/${name}`),
    ...fields,
  });
const runFacets = z.strictObject({
  nominalTime: facet("1-0-1", "NominalTimeRunFacet", { nominalStartTime: time, nominalEndTime: time.optional() }),
  parent: facet("1-0-1", "ParentRunFacet", { run: z.object({ runId: z.uuid() }), job: named }),
  errorMessage: facet("1-0-1", "ErrorMessageRunFacet", {
    message: z.string(),
    programmingLanguage: z.string(),
    stackTrace: z.string().optional(),
  }),
});
const jobType = facet("2-0-2", "JobTypeJobFacet", { processingType: z.string(), integration: z.string() });
const ValidEvent = z.object({
  eventTime: time,
  eventType: z.enum(["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"]),
  producer: z.url(),
  schemaURL: z.literal(`${SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent`),
  run: z.object({ runId: z.uuid(), facets: runFacets.partial() }),
  job: named.extend({ facets: z.strictObject({ jobType }) }),
  inputs: z.array(named).optional(),
  outputs: z.array(named).optional(),
});

const problemsOf = (event: RunEvent) => ValidEvent.safeParse(event).error?.issues ?? [];

test("each run and attempt gives valid events, in order, though the endpoint fails at first", async () => {
  let checks = 0;
  @dag({ id: "etl", schedule: "@daily" })
  class Etl {
    @task({ retries: 1, inlets: ["postgres://me:pw@db:5432/shop.orders"], outlets: ["s3://lake/orders"] })
    async load() {
      if (context().attempt === 1) throw new Error(`refused ${await variable.get("api_token")}`);
    }
    @task() sense() {
      if (checks++ === 0) notYet();
    }
    @task() optional() {
      skip();
    }
    @task() after(nothing: void) {
      return nothing;
    }
    @task() item(number: number) {
      return number;
    }
    flow(this: Flow<Etl>) {
      this.load();
      this.sense();
      this.after(this.optional());
      this.item.expand([1, 2]);
      empty("done", { outlets: ["report"] });
    }
  }
  const events: RunEvent[] = [];
  const { url, requests } = await startHttp(({ body }, response) => {
    if (requests.length === 1) response.statusCode = 503;
    else events.push(JSON.parse(body));
    return {};
  });
  const config = { listeners: [openLineage({ url, namespace: "test" })] };
  const run = await runDag(Etl, { config, logicalDate: "2026-01-02", variables: { api_token: "hunter2hunter2" } });
  expect([run.state, run.callbackErrors]).toEqual(["success", []]);
  expect(events.flatMap(problemsOf)).toEqual([]);
  expect(problemsOf({ ...events[0]!, run: { runId: run.runId, facets: {} } })).toHaveLength(1);

  const runs = new Map<string, string>();
  for (const { run, job, eventType } of events) runs.set(run.runId, `${runs.get(run.runId) ?? job.name} ${eventType}`);
  expect([...runs.values()].sort()).toEqual([
    "etl START COMPLETE",
    "etl.done START COMPLETE",
    "etl.item START COMPLETE",
    "etl.item START COMPLETE",
    "etl.load START COMPLETE",
    "etl.load START FAIL",
    "etl.optional START ABORT",
    "etl.sense START RUNNING RUNNING COMPLETE",
  ]);
  expect(events.find(({ eventType }) => eventType === "FAIL")).toMatchObject({
    job: { namespace: "test", name: "etl.load" },
    inputs: [{ namespace: "postgres://db:5432", name: "shop.orders" }],
    outputs: [{ namespace: "s3://lake", name: "orders" }],
    run: {
      facets: {
        parent: { job: { name: "etl" }, run: { runId: events.at(-1)!.run.runId } },
        nominalTime: { nominalStartTime: "2026-01-01T00:00:00.000Z", nominalEndTime: "2026-01-02T00:00:00.000Z" },
        errorMessage: { message: "refused ***" },
      },
    },
  });
});

test("a config's listener sends from real workers, through a connection", async () => {
  const { url, requests } = await startHttp();
  const project = createProject(
    {
      "taskflow.config.ts": `import { openLineage } from "taskflow-ts/operators";
        export default { listeners: [openLineage({ connection: "lineage" })] };`,
      "dags/a.ts": `import { dag, task, type Flow } from "taskflow-ts";
        @dag() export class A { @task() one() {} flow(this: Flow<A>) { this.one(); } }`,
    },
    { TASKFLOW_CONN_LINEAGE: `${url}/api/v1/lineage` },
  );
  await project.json("run", "A");
  const events = requests.map(({ body }) => JSON.parse(body) as RunEvent);
  expect(events.map(({ job, eventType }) => `${job.name} ${eventType}`)).toEqual([
    "A START",
    "A.one START",
    "A.one COMPLETE",
    "A COMPLETE",
  ]);
  expect([requests[0]!.url, events.flatMap(problemsOf)]).toEqual(["/api/v1/lineage", []]);
});

test("a run that is opened again is a new run, which starts before it ends", () => {
  const time = new Date(0);
  const eventsOf = (fields: object) =>
    runEvents({ dagId: "d", runId: "r", time, dataInterval: { start: time, end: time }, ...fields } as never, "n");
  const events = [
    { state: "running", reopenings: 0, startedAt: time },
    { state: "success", reopenings: 0, startedAt: time },
    { state: "failed", reopenings: 1 },
    { state: "cancelled", reopenings: 2 },
  ].flatMap(eventsOf);
  const ids = [...new Set(events.map(({ run }) => run.runId))];
  expect(events.map(({ run, eventType }) => `${ids.indexOf(run.runId)} ${eventType}`).join()).toBe(
    "0 START,0 COMPLETE,1 START,1 FAIL",
  );
  const [task] = eventsOf({ state: "running", reopenings: 1, taskId: "t", startedAt: time });
  expect(task!.run.facets).toMatchObject({ parent: { run: { runId: ids[1] } } });
});

test.each([
  ["file:///data/a.csv", "file", "/data/a.csv"],
  ["s3://lake", "s3://lake", "/"],
  ["s3://lake/a@b/c", "s3://lake", "a@b/c"],
  ["abfss://raw@account/orders", "abfss://raw@account", "orders"],
  ["orders", "own", "orders"],
])("the asset %s is a dataset", (uri, namespace, name) => {
  expect(datasetOf(uri, "own")).toEqual({ namespace, name });
});
