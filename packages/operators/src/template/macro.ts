import type { Macro } from "@taskflow/sdk/jinja/ast";
import { refuse } from "./error.js";
import { evaluate } from "./evaluate.js";
import type { Frame } from "./frame.js";
import { capture } from "./interpreter.js";
import { callable, type Callable } from "./python/callable.js";
import { Tuple, type Dict } from "./python/containers.js";
import { Missing, print, type Value } from "./python/values.js";

/** What `{% macro %}` defines. It takes `caller`, `varargs` and `kwargs` only if its body names them. */
export function macroOf({ name, parameters, body, mentions }: Macro, frame: Frame): Callable {
  const signature = [...parameters.map((parameter) => `${parameter.name}?`), "*", "**"].join(" ");
  const run = async (...args: (Value | undefined)[]): Promise<Value> => {
    const inner = frame.inner();
    const [varargs, kwargs] = args.slice(parameters.length) as [Value[], Dict];
    if (mentions.has("caller")) {
      inner.names.set("caller", kwargs.get("caller") ?? new Missing(`${name} was not used in a {% call %}.`));
      kwargs.delete("caller");
    }
    if (mentions.has("varargs")) inner.names.set("varargs", new Tuple(varargs));
    else if (varargs.length > 0) refuse(`the macro ${name} takes at most ${parameters.length} arguments.`);
    if (mentions.has("kwargs")) inner.names.set("kwargs", kwargs);
    else if (kwargs.size > 0) refuse(`the macro ${name} has no parameter "${print(kwargs.items()[0] as Value)}".`);

    for (const [index, parameter] of parameters.entries()) {
      const given = args[index];
      inner.names.set(
        parameter.name,
        given === undefined ? new Missing(`${name} was given no "${parameter.name}".`) : given,
      );
    }
    for (const [index, { name: parameter, fallback }] of parameters.entries()) {
      if (fallback && args[index] === undefined) inner.names.set(parameter, await evaluate(fallback, inner));
    }
    return frame.nest(() => capture(body, inner));
  };
  return callable(signature, run, { name });
}
