// Groups. An edge between groups joins the last tasks of one to the first tasks of the other.
//   taskflow graph grouped_etl
import { chain, context, dag, type Flow, task, taskGroup, type XComArg } from "taskflow-ts";

interface Sale {
  product: string;
  euros: number;
}

@dag({ id: "grouped_etl", description: "Extraction and transformation both precede loading" })
export class GroupedEtl {
  @task()
  download(): string {
    return "tea,4\ncoffee,6\n,9\ntea,3";
  }

  @task()
  parse(csv: string): Sale[] {
    return csv.split("\n").map((line) => {
      const [product = "", euros] = line.split(",");
      return { product, euros: Number(euros) };
    });
  }

  @task()
  validate(sales: Sale[]): Sale[] {
    return sales.filter(({ product, euros }) => product !== "" && euros > 0);
  }

  @task()
  planTable(): string[] {
    return ["product", "euros"];
  }

  @task()
  migrate(columns: string[]): void {
    context().log.info(`The table has the columns ${columns.join(", ")}.`);
  }

  @task()
  insert(sales: Sale[]): number {
    return sales.length;
  }

  @task()
  verify(rows: number): string {
    return `${rows} rows loaded`;
  }

  @taskGroup({ id: "data_extraction" })
  extraction(this: Flow<GroupedEtl>) {
    return this.validate(this.parse(this.download()));
  }

  @taskGroup({ id: "data_transformation" })
  transformation(this: Flow<GroupedEtl>) {
    this.migrate(this.planTable());
  }

  @taskGroup({ id: "data_loading", defaults: { retries: 2 } })
  loading(this: Flow<GroupedEtl>, sales: XComArg<Sale[]>) {
    return this.verify(this.insert(sales));
  }

  flow(this: Flow<GroupedEtl>) {
    const sales = this.extraction();
    const table = this.transformation();
    const loaded = this.loading(sales);
    chain([sales, table], loaded);
    return loaded;
  }
}
