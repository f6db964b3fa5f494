import { describe, expect, test } from "vitest";
import { z } from "zod";
import { decode } from "../codec.js";
import {
  approval,
  chain,
  concat,
  dag,
  empty,
  entries,
  type Flow,
  group,
  match,
  task,
  taskGroup,
  triggerDag,
  use,
  waitFor,
  zip,
  zipLongest,
} from "../entries/index.js";
import { DagManifest, type Expr } from "../manifest.js";
import { callTarget, resolveCallbacks } from "../metadata.js";
import { buildDag } from "./build-dag.js";
import { edgesOf, graphOf, Steps } from "./test-support.js";

const result = (task: string): Expr => ({ kind: "result", task });
const constant = (expr: Expr | undefined) => (expr?.kind === "value" ? decode(expr.value) : expr);

describe("arguments", () => {
  test("references may sit anywhere, and what holds none is one constant", () => {
    const built = graphOf((self, params) =>
      self.c({ xs: [self.a(), self.list().length], user: params.user, at: { day: new Date(0) } }),
    );
    expect(edgesOf(built)).toEqual(["a>c", "list>c"]);
    expect(built.tasks[2]?.args).toEqual([
      {
        kind: "object",
        fields: [
          ["xs", { kind: "array", items: [result("a"), { kind: "field", of: result("list"), key: "length" }] }],
          ["user", { kind: "field", of: { kind: "params" }, key: "user" }],
          ["at", { kind: "value", value: expect.stringContaining("1970-01-01") }],
        ],
      },
    ]);
    expect(built.result).toEqual(result("c"));
    expect(DagManifest.parse(built)).toEqual(built);
  });

  test("chain joins every node of a step to every node of the next, past empty steps", () => {
    const built = graphOf((self) => chain(self.a(), undefined, [], [self.b(), self.c()], self.d()));
    expect(edgesOf(built)).toEqual(["a>b", "a>c", "b>d", "c>d"]);
    expect(built.result).toBeUndefined();
  });

  test("a task comes after its upstreams, although it was called first", () => {
    const built = graphOf((self) => chain(...[self.a(), self.b(), self.c()].reverse()));
    expect(built.tasks.map(({ id }) => id)).toEqual(["c", "b", "a"]);
  });

  test("a chain of 20,000 tasks builds", () => {
    const built = graphOf((self) => Array.from({ length: 20_000 }).reduce((last) => self.a(last), undefined));
    expect(built.tasks.at(-1)).toMatchObject({ id: "a__19999", upstream: ["a__19998"] });
  });
});

describe("mapping", () => {
  const item: Expr = { kind: "item", of: "tag" };
  const mapped = (wire: (self: Flow<Tagger>) => unknown) => {
    @dag()
    class Example extends Tagger {
      flow(this: Flow<Tagger>) {
        wire(this);
      }
    }
    return buildDag(Example).dag.tasks.at(-1)!;
  };
  class Tagger extends Steps {
    @task() tag(_input: { file: string; user: string }) {}
  }

  test("an object of lists is their product, with the fixed fields beside the item's", () => {
    const { map, args, upstream } = mapped((self) => self.tag.partial({ user: "kk" }).expand({ file: self.list() }));
    expect(map).toEqual({ kind: "product", lists: [["file", result("list")]] });
    expect(args).toMatchObject([
      {
        fields: [
          ["user", { kind: "value" }],
          ["file", { kind: "field", of: item, key: "file" }],
        ],
      },
    ]);
    expect(upstream).toEqual(["list"]);
  });

  test("a list of objects is merged over the fixed fields", () => {
    const { map, args } = mapped((self) => self.tag.partial({ user: "kk" }).expand([{ file: "a" }]));
    expect(constant(map)).toEqual([{ file: "a" }]);
    expect(args).toMatchObject([{ kind: "merge", item }]);
  });

  test("zip, zipLongest, concat and entries make lists and no tasks", () => {
    const built = graphOf((self, params) => {
      const list = self.list();
      self.a.expand(concat(concat(zip(list, list), zipLongest(undefined, list)), entries(params)));
    });
    expect(built.tasks[1]?.map).toEqual({
      kind: "concat",
      lists: [
        { kind: "zip", lists: [result("list"), result("list")] },
        { kind: "zip", lists: [result("list")], fill: { kind: "value", value: "-1" } },
        { kind: "entries", of: { kind: "params" } },
      ],
    });
  });
});

describe("options", () => {
  const heard: string[] = [];
  const hear = (name: string) => ({ notify: () => heard.push(name) });

  @dag({
    id: "layers",
    params: z.object({ user: z.string().default("kk") }),
    onFailure: hear("run"),
    defaults: {
      retries: 1,
      pool: "dag",
      queue: "dag",
      priority: 1,
      timeout: "1m",
      params: { a: 1 },
      onRetry: hear("dag"),
      onFailure: hear("dag"),
    },
  })
  class Layers {
    @task({
      queue: "task",
      priority: 3,
      retryBackoff: true,
      email: "a@example.com",
      params: { b: 2 },
      onSuccess: [hear("task"), () => heard.push("function")],
    })
    work() {}

    @taskGroup({ defaults: { pool: "group", queue: "group", priority: 2, onFailure: hear("group") } })
    stage(this: Flow<Layers>) {
      this.work.override({ priority: 4 }).override({ retryDelay: "1.5s" })();
    }

    flow(this: Flow<Layers>) {
      this.stage();
      approval("go", { prompt: "Go?", form: z.object({ note: z.string() }) });
      empty("end");
    }
  }
  const { dag: built, classes } = buildDag(Layers);

  test("each level wins over the one before: DAG, group, task, override", () => {
    expect(built.tasks[0]?.options).toEqual({
      retries: 1,
      pool: "group",
      queue: "task",
      priority: 4,
      timeout: 60_000,
      retryDelay: 1500,
      retryBackoff: 2,
      email: ["a@example.com"],
      params: { a: 1, b: 2 },
    });
  });

  test("a callback is found again from its source", () => {
    for (const name of ["onRetry", "onFailure", "onSuccess", "onSkipped"] as const) {
      for (const receive of resolveCallbacks(classes, name, built.tasks[0])) callTarget(receive, {} as never);
    }
    for (const receive of resolveCallbacks(classes, "onFailure")) callTarget(receive, {} as never);
    expect(heard).toEqual(["dag", "group", "task", "function", "run"]);
    expect(built.callbacks).toEqual(["onFailure"]);
  });

  test("a callback that the build took as set, but is undefined in the worker, gives way to the next level's", () => {
    const declare = (onFailure: (() => void) | undefined) => {
      @dag({ defaults: { onFailure: () => "dag" } })
      class Conditional {
        @task({ onFailure }) work() {}
        @taskGroup({ defaults: { onFailure: () => "group" } })
        stage(this: Flow<Conditional>) {
          this.work();
        }
        flow(this: Flow<Conditional>) {
          this.stage();
        }
      }
      return Conditional;
    };
    const [work] = buildDag(declare(() => {})).dag.tasks;
    const receivers = resolveCallbacks([declare(undefined)], "onFailure", work);
    expect(receivers.map((receive) => callTarget(receive, {} as never))).toEqual(["group"]);
  });

  test("defaults meant for attempts do not reach nodes that run no code", () => {
    expect(built.tasks[1]).toMatchObject({
      kind: "approval",
      form: { required: ["note"] },
      callbacks: { onFailure: "dag" },
    });
    expect(built.tasks[1]?.options).toEqual({ params: { a: 1 } });
    expect(built.tasks[2]).toEqual({ id: "end", kind: "empty", args: [], upstream: [], options: {} });
  });

  test("params become the JSON Schema of what may be given", () => {
    expect(built.params).toMatchObject({ properties: { user: { type: "string", default: "kk" } } });
    expect(built.params).not.toHaveProperty("required");
  });

  test("a date without an offset is in the DAG's zone", () => {
    const timing = {
      schedule: { every: "15m" },
      timezone: "Europe/Berlin",
      startDate: "2026-07-01",
      endDate: "2026-12-01T06:00:00-05:00",
    };
    expect(graphOf(() => {}, timing)).toMatchObject({
      schedule: { every: 900_000 },
      startDate: "2026-06-30T22:00:00.000Z",
      endDate: "2026-12-01T11:00:00.000Z",
    });
  });

  test.each(["@daily", "@quarterly", "5/15 * * * *", "0 6 L * *", "0 0 29 2 *"])("%s is a schedule", (cron) => {
    expect(graphOf(() => {}, { schedule: cron }).schedule).toEqual({ cron });
  });
});

describe("classes", () => {
  class Warehouse {
    @task() vacuum(_table: string) {}
    @task() a() {}
  }
  class Base extends Steps {
    tables = ["orders"];
    cleanUp(this: Flow<Base>) {
      chain(this.c(), this.d());
    }
    flow(this: Flow<Base>): unknown {
      return this.a();
    }
  }
  @dag()
  class Derived extends Base {
    override tables = ["orders", "users"];
    @task({ retries: 5 }) override a() {}
    override flow(this: Flow<Derived>) {
      this.b(super.flow());
      chain(
        this.tables.map((table) => use(Warehouse).vacuum(table)),
        this.cleanUp(),
        use(Warehouse).a(),
      );
    }
  }
  const { dag: built, classes, problems } = buildDag(Derived);

  test("inherited wiring calls the subclass's tasks and reads its fields", () => {
    expect(problems).toEqual([]);
    expect(built.tasks[0]).toMatchObject({ id: "a", code: { class: 0, method: "a" }, options: { retries: 5 } });
  });

  test("a used class is listed once, and a helper stands for all that it wired", () => {
    expect(classes).toEqual([Derived, Warehouse]);
    expect(edgesOf(built)).toEqual(["a>b", "vacuum>c", "vacuum__1>c", "c>d", "d>a__1"]);
    expect(built.groups).toEqual([]);
  });

  test("other DAGs are named by class or by id", () => {
    const links = graphOf((_, params) =>
      chain(waitFor("raw", { task: "load", offset: "1h", timeout: "2h" }), triggerDag(Derived, { params, wait: true })),
    );
    expect(links.tasks).toMatchObject([
      { id: "wait_for_raw", dagId: "raw", task: "load", offset: 3_600_000, options: { timeout: 7_200_000 } },
      { id: "trigger_Derived", dagId: "Derived", wait: true, args: [{ kind: "params" }], upstream: ["wait_for_raw"] },
    ]);
  });
});

describe("match", () => {
  test("arms follow the match node, and its reader follows the node and the arms' last tasks", () => {
    const built = graphOf((self) => {
      const chosen = match(self.size(), {
        small: () => "nothing",
        large() {
          const first = self.a();
          group("g", () => self.b(first));
          return first;
        },
      });
      self.c(chosen);
      chain(chosen, self.d());
    });
    expect(built.tasks[1]).toMatchObject({
      kind: "match",
      args: [result("size")],
      arms: [
        ["small", []],
        ["large", ["a", "g.b"]],
      ],
    });
    expect(edgesOf(built)).toEqual(["size>match", "match>a", "a>g.b", "match>c", "a>c", "g.b>c", "match>d", "g.b>d"]);
  });

  test("at the end of a group, the match node is one of its last tasks", () => {
    const built = graphOf((self) =>
      chain(
        group("g", () => void match(self.size(), { small: () => {}, large: () => self.a() })),
        self.b(),
      ),
    );
    expect(built.tasks.at(-1)?.upstream).toEqual(["g.match", "g.a"]);
  });
});
