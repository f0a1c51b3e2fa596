/** The distances that an axis may put between its ticks, ascending. */

const roundSteps = (unit: number, powers: number) =>
  Array.from({ length: powers }, (_, power) => [1, 2, 5].map((digit) => digit * unit * 10 ** power)).flat();

export const COUNT_STEPS = roundSteps(1, 10);

/** In milliseconds, and round in the unit that each is read in. */
export const DURATION_STEPS = [
  ...roundSteps(0.1, 5),
  10e3,
  30e3,
  ...roundSteps(60e3, 1),
  600e3,
  1800e3,
  ...roundSteps(3600e3, 7),
];
