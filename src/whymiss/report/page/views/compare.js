import { card, dataTable, format, noData } from "whymiss";
import { most, range } from "views/_nodes.js";
import { breakdownCard, totalsCard } from "views/_sides.js";

const { bytes, number, plural } = format;

export default {
  title: "Side by side",
  group: "Machines",
  order: 10,
  about: "The machines of this profile, and those of the profile that it is compared with.",
  async render(page) {
    if (page.scopes.length < 2) {
      return [
        noData(
          "This profile has one machine. To compare machines, name several:",
          page.rerun("--machine zen4 --machine sapphire-rapids"),
        ),
        noData(
          "To compare two profiles, such as before and after a change:",
          `whymiss report ${page.scope.word} --compare OTHER --html compared.html`,
        ),
      ];
    }
    const side = async (scope) => ({
      scope,
      name: nameOf(scope, page.scopes),
      aliases: scope.aliases,
      costs: await page.table("costs", { scope }),
    });
    const sides = await Promise.all(page.scopes.map(side));
    return [totalsCard(page, sides), breakdownCard(page, sides), machinesCard(page, sides)];
  },
};

function nameOf(scope, scopes) {
  const [profile, machine] = ["profile", "machine"].map(
    (key) => scopes.some((other) => other[key] !== scope[key]) && scope[key],
  );
  return (
    [profile, machine].filter(Boolean).join(" on ") || (scope.isOther ? "again" : scope.profile)
  );
}

function machinesCard(page, sides) {
  const cache = (n) => (machine) => {
    const { size, ways, latency, shared_by: cores } = machine.caches[n] ?? {};
    return (
      size &&
      `${bytes(size)}, ${ways} ways, ${latency} cycles${cores > 1 ? `, for ${cores} cores` : ""}`
    );
  };
  const levels = range(most(sides, ({ scope }) => scope.description.caches?.length));
  const traits = [
    ["name", (machine) => machine.name],
    [
      "cores",
      (machine) =>
        `${plural(machine.nodes, "node")} of ${machine.cores_per_node}, ${number(machine.ghz)} GHz`,
    ],
    ...levels.map((n) => [`L${n + 1}`, cache(n)]),
    [
      "TLBs",
      (machine) =>
        machine.tlbs.length &&
        `${machine.tlbs.map(({ entries }) => entries).join(" and ")} entries`,
    ],
    [
      "memory",
      ({ memory }) => `${memory.latency} cycles, ${number(memory.bandwidth / 1e9)} GB/s a node`,
    ],
  ];
  const column = ({ name, scope: { description } }) => ({
    title: name,
    text: true,
    value: ([, trait]) => (description.caches && trait(description)) || null,
  });
  return card(
    "Machines",
    dataTable(page, "machines", {
      columns: [{ title: "part", value: 0 }, ...sides.map(column)],
      rows: traits,
    }),
  );
}
