/** What a template may name. The build checks against these lists, and the renderer's tables are typed by them. */

const words = <const Text extends string>(text: Text): Words<Text>[] => text.split(" ") as Words<Text>[];
type Words<Text, Found = never> = Text extends `${infer First} ${infer Rest}`
  ? Words<Rest, Found | First>
  : Found | Text;

/** Known everywhere. */
export const BUILT_IN_NAMES = words("true false none True False None var macros range dict namespace");
/** Known in a task and in a notifier. */
export const RUN_NAMES = words(
  "params ti task_instance task dag dag_run dag_id task_id run_id try_number ds ds_nodash ts ts_nodash logical_date data_interval_start data_interval_end",
);
/** Known in a notifier. */
export const EVENT_NAMES = words("event state exception log_url log_tail");

export const FILTER_NAMES = [
  ...words("default d ident raw safe escape e string int float round abs tojson fromjson urlencode"),
  ...words("upper lower capitalize title trim replace truncate indent format"),
  ...words("length count first last join list sort unique reverse sum min max items dictsort"),
  ...words("map select reject selectattr rejectattr ds ds_nodash ts ts_nodash"),
];
export const TEST_NAMES = words(
  "defined undefined none true false boolean string number integer mapping iterable sequence odd even eq equalto ne lt le gt ge in",
);
