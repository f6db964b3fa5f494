/** What a template may name. The build checks against these lists, and the renderer's tables are typed by them. */

const words = <const Text extends string>(text: Text): Words<Text>[] => text.split(" ") as Words<Text>[];
type Words<Text, Found = never> = Text extends `${infer First} ${infer Rest}`
  ? Words<Rest, Found | First>
  : Found | Text;

/** Jinja's own. */
export const GLOBAL_NAMES = words("range dict namespace cycler joiner");
/** Known everywhere, except in a file that is imported without context. */
export const PROJECT_NAMES = words("var conn macros");
/** Known in a task and in a notifier. */
export const RUN_NAMES = [
  ...words("params ti task_instance task dag dag_run dag_id task_id run_id try_number task_instance_key_str"),
  ...words("ds ds_nodash ts ts_nodash ts_nodash_with_tz logical_date data_interval_start data_interval_end"),
  ...words("prev_data_interval_start_success prev_data_interval_end_success"),
  ...words("prev_start_date_success prev_end_date_success"),
  ...words("execution_date yesterday_ds yesterday_ds_nodash tomorrow_ds tomorrow_ds_nodash"),
];
/** Known in a notifier. */
export const EVENT_NAMES = words("event state exception log_url log_tail");
export const BUILT_IN_NAMES = [...RUN_NAMES, ...PROJECT_NAMES, ...GLOBAL_NAMES, ...EVENT_NAMES];

export const PULL_PARAMETERS: string[] = words("task_ids key default map_indexes");

export const FILTER_NAMES = [
  ...words("default d attr ident raw safe escape e forceescape string int float round abs tojson fromjson urlencode"),
  ...words("upper lower capitalize title trim center replace truncate indent format"),
  ...words("wordcount wordwrap filesizeformat striptags pprint"),
  ...words(
    "length count first last random join list sort unique reverse sum min max items dictsort groupby batch slice",
  ),
  ...words("map select reject selectattr rejectattr ds ds_nodash ts ts_nodash ts_nodash_with_tz"),
];
export const TEST_NAMES = [
  ...words("defined undefined none true false boolean string number integer float mapping iterable sequence"),
  ...words("callable escaped lower upper odd even divisibleby sameas in"),
  ...words("== eq equalto != ne < lt lessthan <= le > gt greaterthan >= ge"),
];
