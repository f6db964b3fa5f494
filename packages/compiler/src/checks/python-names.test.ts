import { expect, it } from "vitest";
import { moduleNames } from "./python-names.js";

it.each([
  "def fit(rows): pass",
  "@cache\r\nasync def fit(\r\n  rows,\r\n): pass",
  "class fit: pass",
  "try:\n    import x\nexcept ImportError:\n    def fit(): pass",
  "from .models import (\n    a,  # )\n    b as fit,\n)",
  "from models import \\\n  fit",
  "from models import *",
  "a, fit = make('#')",
  "fit: Callable = make()",
  "def __getattr__(name): pass",
])("finds fit in %j", (source) => {
  expect(moduleNames(source).mayBind("fit")).toBe(true);
});

it.each([
  "def fit_all(): fit = 1",
  "# def fit(): pass",
  '"""\ndef fit(): pass\n"""',
  "class Model:\n    x = (\n1)\n\n    def fit(self): pass",
  "def outer():\n    def fit(): pass",
  "if __name__ == '__main__':\n    model = fit()",
])("finds no fit in %j", (source) => {
  expect(moduleNames(source).mayBind("fit")).toBe(false);
});
