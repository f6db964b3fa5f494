// The oxlint rules of our own. .oxlintrc.json says where each applies.

const STATEMENT =
  /^\s*(SELECT\s|INSERT INTO\s|UPDATE \S+\s+SET\s|DELETE FROM\s|(CREATE|ALTER|DROP) (TABLE|INDEX)\s|PRAGMA\s)/;
/** The methods of `Database` and `Transaction` that run SQL. */
const METHODS = new Set(["all", "get", "run", "upsert", "remove", "send", "script"]);
const DATABASE = /(^|\.#?)(db|tx)!?$/;

const noSql = {
  create(context) {
    const report = (node) =>
      context.report({ node, message: "Put SQL in a named function in the runtime's store/ or queries/." });
    return {
      Literal(node) {
        if (typeof node.value === "string" && STATEMENT.test(node.value)) report(node);
      },
      TemplateLiteral(node) {
        if (STATEMENT.test(node.quasis.map(({ value }) => value.raw).join("?"))) report(node);
      },
      MemberExpression(node) {
        if (METHODS.has(node.property.name) && DATABASE.test(context.sourceCode.getText(node.object))) report(node);
      },
    };
  },
};

const noAsync = {
  create: (context) => ({
    ":function[async=true], AwaitExpression, ForOfStatement[await=true], ImportExpression, TSTypeReference[typeName.name=/^Promise(Like)?$/]":
      (node) =>
        context.report({
          node,
          message: "This folder is synchronous. Return what is to be done, and let shell/ wait for it.",
        }),
  }),
};

export default { meta: { name: "taskflow" }, rules: { "no-sql": noSql, "no-async": noAsync } };
