// The workloads whose tasks take time, which every peer also runs. drivers/protocol.mjs describes them.
import { context, dag, task, type CallbackEvent, type Flow, type Params } from "taskflow-ts";
import { z } from "zod";
import { call, pause, range, step, sum } from "../drivers/work.mjs";

const Size = z.object({ n: z.number() });

function chainOf(length: number, logs: boolean) {
  @dag({ id: `${logs ? "logged" : "steps"}_${length}` })
  class Steps {
    @task()
    step(sofar: number[]): Promise<number[]> {
      if (logs) context().log.info(`Step ${sofar[0]}`);
      return step(sofar);
    }

    flow(this: Flow<Steps>) {
      let sofar = this.step([0, 0]);
      for (let hop = 1; hop < length; hop++) sofar = this.step(sofar);
      return sofar;
    }
  }
  return Steps;
}

export const chains = [5, 50, 500].flatMap((length) => [chainOf(length, false), chainOf(length, true)]);

class Lists {
  @task()
  list(n: number): number[] {
    return range(n);
  }

  @task()
  total(xs: number[]): number {
    return sum(xs);
  }
}

@dag({ id: "waits", params: Size })
export class Waits extends Lists {
  @task()
  wait(x: number): Promise<number> {
    return pause(50, x);
  }

  flow(this: Flow<Waits>, { n }: Params<typeof Size>) {
    return this.total(this.wait.expand(this.list(n)));
  }
}

@dag({ id: "sharedWaits", params: Size })
export class SharedWaits extends Lists {
  @task({ isolation: "shared", pool: "shared" })
  wait(x: number): Promise<number> {
    return pause(20, x);
  }

  flow(this: Flow<SharedWaits>, { n }: Params<typeof Size>) {
    return this.total(this.wait.expand(this.list(n)));
  }
}

const Input = z.object({ x: z.number() });

function pipelineWith(isolation: "process" | "shared") {
  @dag({
    id: `pipeline_${isolation}`,
    params: Input,
    defaults: { isolation },
    onSuccess: (event: CallbackEvent) => call(`/done/${event.runId}`),
  })
  class Pipeline {
    @task()
    extract(x: number): Promise<number[]> {
      context().log.info(`Listing ${x}`);
      return call(`/list/${x}`);
    }

    @task()
    item(id: number): Promise<number> {
      context().log.info(`Fetching ${id}`);
      return call(`/item/${id}`);
    }

    @task()
    load(items: number[]): Promise<number> {
      context().log.info(`Loading ${items.length}`);
      return call(`/load/${sum(items)}`);
    }

    flow(this: Flow<Pipeline>, { x }: Params<typeof Input>) {
      return this.load(this.item.expand(this.extract(x)));
    }
  }
  return Pipeline;
}

export const pipelines = [pipelineWith("process"), pipelineWith("shared")];
