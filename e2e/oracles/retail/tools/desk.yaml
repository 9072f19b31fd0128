name: think
description: Jot down a thought. Nothing is kept.
read_only: true
input:
  type: object
  properties:
    thought: {type: string}
  required: [thought]
  additionalProperties: false
sql: select true as noted
---
name: transfer_to_human_agents
description: Hand the conversation to staff.
read_only: true
input:
  type: object
  properties:
    summary: {type: string}
  required: [summary]
  additionalProperties: false
sql: select true as handed_over
---
name: calculate
description: Work out a sum with + - * / // ** and brackets, to two decimals.
read_only: true
input:
  type: object
  properties:
    expression: {type: string}
  required: [expression]
  additionalProperties: false
script: |
  const tokens = args.expression.match(/\d+\.?\d*|\.\d+|\*\*|\/\/|[^ ]/g) ?? [];
  const take = (...wanted) => (wanted.includes(tokens[0]) ? tokens.shift() : null);
  const finite = (value) => {
    if (!Number.isFinite(value)) throw new Error("The sum has no finite value.");
    return value;
  };
  const unreadable = () => new Error("That is not a sum that can be worked out.");

  function atom() {
    if (take("(")) {
      const value = sum();
      if (!take(")")) throw unreadable();
      return value;
    }
    const token = tokens.shift() ?? "";
    if (!/\d/.test(token) || /^0+[1-9]\d*$/.test(token)) throw unreadable();
    return Number(token);
  }
  function signed() {
    if (take("-")) return -signed();
    if (take("+")) return signed();
    const base = atom();
    return take("**") ? finite(base ** signed()) : base;
  }
  function floorDivide(a, b) {
    const rest = a % b;
    return Math.round((a - rest) / b) - (rest !== 0 && rest < 0 !== b < 0 ? 1 : 0);
  }
  function product() {
    let value = signed();
    for (let operator; (operator = take("*", "/", "//")); ) {
      const other = signed();
      value = finite(operator === "*" ? value * other : operator === "/" ? value / other : floorDivide(value, other));
    }
    return value;
  }
  function sum() {
    let value = product();
    for (let operator; (operator = take("+", "-")); ) value += operator === "+" ? product() : -product();
    return value;
  }

  const value = finite(sum());
  if (tokens.length > 0) throw unreadable();
  // Only an odd number of eighths lies exactly between two cents. It goes to the even one.
  const tie = Math.abs(value * 8) % 2 === 1;
  return tie ? (2 * Math.round(value * 50)) / 100 : Number(value.toFixed(2));
