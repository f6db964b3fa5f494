import { dag, task, type Flow } from "taskflow-ts";

interface Day {
  date: Date;
  samples: Float64Array;
}

/** Nothing here knows of the backend: tasks return and receive plain values. */
@dag({ id: "readings" })
export class Readings {
  @task()
  measure(): Day[] {
    return [1, 2, 3].map((day) => ({
      date: new Date(Date.UTC(2026, 0, day)),
      samples: Float64Array.from({ length: 86_400 }, (_, second) => day * 10 + (second % 2)),
    }));
  }

  @task()
  average({ date, samples }: Day) {
    return { day: date.toISOString().slice(0, 10), mean: samples.reduce((sum, each) => sum + each) / samples.length };
  }

  @task()
  warmest(averages: { day: string; mean: number }[]) {
    return averages.reduce((best, each) => (each.mean > best.mean ? each : best));
  }

  flow(this: Flow<Readings>) {
    return this.warmest(this.average.expand(this.measure()));
  }
}
