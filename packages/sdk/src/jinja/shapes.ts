/** The fields of the values whose types the build knows. A test holds the renderer to these lists. */
import { fieldName, type Expression } from "./ast.js";

/** The fields of a type. `name:shape` gives the shape of a field, or of what it returns if it is called. */
function fields(...lists: string[]): Map<string, string | undefined> {
  return new Map(
    lists.flatMap((list) => list.split(" ")).map((field) => field.split(":") as [string, string?]) as [
      string,
      string,
    ][],
  );
}

const giving = (shape: string, names: string): string => names.replaceAll(/\S+/g, `$&:${shape}`);

export const SHAPES: Record<string, Map<string, string | undefined>> = {
  context: fields(
    "ti:ti task_instance:ti task:task dag:dag dag_run:dag_run var:var conn:conn macros:macros event:event",
    giving("date", "logical_date execution_date data_interval_start data_interval_end"),
    giving("date", "prev_data_interval_start_success prev_data_interval_end_success"),
    giving("date", "prev_start_date_success prev_end_date_success"),
    giving("string", "ds ds_nodash ts ts_nodash ts_nodash_with_tz dag_id task_id run_id task_instance_key_str"),
    giving(
      "string",
      "yesterday_ds yesterday_ds_nodash tomorrow_ds tomorrow_ds_nodash state exception log_url log_tail",
    ),
  ),
  ti: fields(giving("string", "dag_id run_id task_id state log_url"), "try_number map_index xcom_pull"),
  task: fields("task_id:string dag_id:string"),
  dag: fields("dag_id:string"),
  dag_run: fields(
    "dag_id:string run_id:string conf",
    giving("date", "logical_date data_interval_start data_interval_end"),
  ),
  var: fields("value:variables json"),
  event: fields(
    "eventId type dagId runId taskId mapIndex attempt state error params logicalDate:date logUrl logTail asset",
    "get keys values items",
  ),
  connection: fields("conn_id conn_type host port login password schema extra extra_dejson get_uri"),
  loop: fields("index index0 revindex revindex0 length first last previtem nextitem depth depth0 cycle changed"),
  macros: fields(
    "ds_add:string ds_format:string datetime:datetime timedelta:timedelta dateutil:dateutil",
    "json:json time:time uuid:uuid random",
  ),
  datetime: fields(
    giving("date", "now utcnow today strptime fromisoformat fromtimestamp utcfromtimestamp combine date min max"),
    "strftime:string",
  ),
  dateutil: fields("relativedelta:relativedelta parser:parser tz:tz"),
  relativedelta: fields("relativedelta MO TU WE TH FR SA SU"),
  parser: fields("parse:date isoparse:date"),
  tz: fields("UTC tzutc gettz"),
  json: fields("dumps:string loads"),
  time: fields("time"),
  uuid: fields("uuid4"),
  timedelta: fields(
    "days seconds microseconds total_seconds total_minutes total_hours total_days",
    "in_seconds in_minutes in_hours in_days in_weeks",
  ),
  date: fields(
    "year month day hour minute second microsecond weekday isoweekday isocalendar timetuple toordinal time timestamp",
    "tzinfo utcoffset tzname timezone tz timezone_name offset offset_hours int_timestamp float_timestamp",
    "day_of_week day_of_year week_of_year week_of_month days_in_month quarter diff:timedelta",
    "is_leap_year is_same_day is_utc is_past is_future",
    giving("date", "date replace astimezone add subtract start_of end_of first_of last_of nth_of next previous"),
    giving("date", "set on at in_timezone in_tz naive"),
    giving("string", "strftime format isoformat ctime for_json to_date_string to_time_string to_datetime_string"),
    giving("string", "to_formatted_date_string to_day_datetime_string to_iso8601_string to_rfc3339_string"),
    giving("string", "to_atom_string to_w3c_string to_rfc822_string to_rfc1123_string to_rfc2822_string"),
    giving("string", "to_rss_string to_cookie_string"),
  ),
  string: fields(
    giving("string", "upper lower casefold capitalize title swapcase strip lstrip rstrip removeprefix removesuffix"),
    giving("string", "replace join ljust rjust center zfill format format_map"),
    "split rsplit splitlines partition rpartition startswith endswith find rfind index rindex count",
    "isdigit isdecimal isnumeric isalpha isalnum isascii isidentifier isspace islower isupper istitle",
  ),
};

/** Any name is a field of these, and has this shape. */
const ITEM_SHAPES = new Map([
  ["variables", "string"],
  ["conn", "connection"],
]);
const TEXT_FILTERS = /^(ds|ts)(_|$)|^(string|upper|lower|trim|replace|join|format)$/;

function shapeOfSum(operator: string, left?: string, right?: string): string | undefined {
  if (operator === "~") return "string";
  if (operator === "+" && (left === "date" || right === "date")) return "date";
  if (operator !== "-" || left !== "date") return undefined;
  return right === "timedelta" ? "date" : right === "date" ? "timedelta" : undefined;
}

/** The shape of an expression's value, if the build can tell. `shapeOfName` answers for names. */
export function shapeOf(node: Expression, shapeOfName: (name: string) => string | undefined): string | undefined {
  const of = (inner: Expression): string | undefined => shapeOf(inner, shapeOfName);
  switch (node.type) {
    case "name":
      return shapeOfName(node.name);
    case "literal":
      return typeof node.value === "string" ? "string" : undefined;
    case "attribute":
    case "item": {
      const [owner = "", field = ""] = [of(node.object), fieldName(node)];
      return SHAPES[owner]?.get(field) ?? (field === "get" ? undefined : ITEM_SHAPES.get(owner));
    }
    case "slice":
      return of(node.object) === "string" ? "string" : undefined;
    case "call": {
      const shape = of(node.callee);
      return shape === "datetime" ? "date" : shape;
    }
    case "filter":
      return TEXT_FILTERS.test(node.name) ? "string" : undefined;
    case "binary":
      return shapeOfSum(node.operator, of(node.left), of(node.right));
    default:
      return undefined;
  }
}
