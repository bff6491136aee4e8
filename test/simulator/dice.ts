import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64'
import { mersenne } from 'pure-rand/generator/mersenne'

/** Every choice that a simulation makes, from one seed. */
export class Dice {
  /** A number in [0, 1). */
  readonly random: () => number

  constructor(seed: number) {
    const generator = mersenne(seed)
    this.random = () => uniformFloat64(generator)
  }

  /** Both bounds are included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.random() * (most - least + 1))
  }

  chance(probability: number): boolean {
    return this.random() < probability
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)]!
  }
}
