"""Draws synthetic.csv: made-up parts that fail more often the further they are from the ideal.

python3 make_data.py > synthetic.csv
"""

import math
import random


def main() -> None:
    draws = random.Random(0)
    print("id,batch,heat,pressure,defect")
    for batch in range(100):
        centre = draws.gauss(0.4, 0.8), draws.gauss(0, 0.8)
        for part in range(5):
            heat, pressure = (draws.gauss(middle, 0.5) for middle in centre)
            risk = 1 / (1 + math.exp(4 - 2.5 * (heat**2 + pressure**2)))
            defect = int(draws.random() < risk)
            print(f"{5 * batch + part:03},{batch},{heat:.4f},{pressure:.4f},{defect}")


if __name__ == "__main__":
    main()
