// Large values and long logs.
import { context, dag, task, type Flow, type Params } from "taskflow-ts";
import { Items, range, Size } from "../items.js";

@dag({ id: "text", params: Size })
export class Text {
  @task()
  make(kilobytes: number): string {
    return 'A line of "text".\n'.padStart(1000).repeat(kilobytes);
  }

  @task()
  pass(text: string): string {
    return text;
  }

  @task()
  measure(text: string): number {
    return text.length / 1000;
  }

  flow(this: Flow<Text>, { n }: Params<typeof Size>) {
    let text = this.make(n);
    for (let hop = 0; hop < 10; hop++) text = this.pass(text);
    return this.measure(text);
  }
}

interface Row {
  id: number;
  name: string;
  price: number;
  at: Date;
}

class Table extends Items {
  @task()
  rows(n: number): Row[] {
    return range(n).map((id) => ({ id, name: `Product ${id}`, price: id / 7, at: new Date(id * 1e6) }));
  }
}

@dag({ id: "rows", params: Size })
export class Rows extends Table {
  @task()
  clean(rows: Row[]): Row[] {
    return rows.map((row) => ({ ...row, name: row.name.toLowerCase() }));
  }

  flow(this: Flow<Rows>, { n }: Params<typeof Size>) {
    return this.count(this.clean(this.rows(n)));
  }
}

@dag({ id: "row_items", params: Size })
export class RowItems extends Table {
  @task()
  discount(row: Row): Row {
    return { ...row, price: row.price * 0.9 };
  }

  flow(this: Flow<RowItems>, { n }: Params<typeof Size>) {
    return this.count(this.discount.expand(this.rows(n)));
  }
}

@dag({ id: "lookup", params: Size })
export class Lookup extends Table {
  @task()
  find({ rows, x }: { rows: Row[]; x: number }): number | undefined {
    return rows[x % rows.length]?.id;
  }

  flow(this: Flow<Lookup>, { n }: Params<typeof Size>) {
    return this.count(this.find.partial({ rows: this.rows(1000) }).expand({ x: this.list(n) }));
  }
}

@dag({ id: "documents", params: Size })
export class Documents extends Items {
  @task()
  render(x: number): string {
    return String(x).padEnd(100_000);
  }

  flow(this: Flow<Documents>, { n }: Params<typeof Size>) {
    return this.count(this.render.expand(this.list(n)));
  }
}

@dag({ id: "chatty", params: Size })
export class Chatty {
  @task()
  talk(lines: number): number {
    const { log } = context();
    for (let line = 0; line < lines; line += 2) {
      console.log(`Line ${line} comes from the console.`);
      log.info(`Line ${line + 1} comes from the task's logger.`);
    }
    return lines;
  }

  flow(this: Flow<Chatty>, { n }: Params<typeof Size>) {
    return this.talk(n);
  }
}
