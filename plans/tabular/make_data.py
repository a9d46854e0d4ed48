"""Draws synthetic.csv: made-up seedlings, which thrive in the warmth that suits their soil.

python3 make_data.py > synthetic.csv
"""

import math
import random

BEST_TEMPERATURE = {"clay": 15.0, "loam": 18.0, "sand": 21.0}


def main() -> None:
    draws = random.Random(0)
    print("id,site,soil,shaded,temperature,moisture,survived")
    for site in range(100):
        climate, luck = draws.gauss(18, 2), draws.gauss(0, 0.3)
        for seedling in range(12):
            soil, shaded = draws.choice(list(BEST_TEMPERATURE)), draws.random() < 0.4
            temperature, moisture = draws.gauss(climate, 3), draws.uniform(10, 60)
            stress = ((temperature - BEST_TEMPERATURE[soil]) / 3) ** 2
            thirst = (35 - moisture) / (20 if shaded else 8)
            survived = draws.random() < 1 / (1 + math.exp(stress + thirst - 2 - luck))
            measured = "" if draws.random() < 0.05 else f"{moisture:.0f}"
            row = [12 * site + seedling + 1, f"s{site:02}", soil, shaded, f"{temperature:.1f}"]
            print(",".join(str(cell).lower() for cell in [*row, measured, survived]))


if __name__ == "__main__":
    main()
