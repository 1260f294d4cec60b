// Short labels beside points, clear of each other. All lengths are pixels.

const [WIDTH, HEIGHT] = [48, 15];
const OFFSETS = [-24, -46, 24, -68, 46].flatMap((down) => [-40, 40].map((across) => [across, down]));

/** A function from a point to the middle of its label. */
export function labelPlacer() {
  const taken = [];
  const isFree = (place) => taken.every(({ x, y }) => Math.abs(x - place.x) > WIDTH || Math.abs(y - place.y) > HEIGHT);
  return ({ x, y }) => {
    const places = OFFSETS.map(([across, down]) => ({ x: x + across, y: y + down }));
    taken.push(places.find(isFree) ?? places[0]);
    return taken.at(-1);
  };
}
