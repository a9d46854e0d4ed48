"""Draws synthetic.csv: made-up batches of loaves, which rise if yeast and warmth suit each other.

python3 make_data.py > synthetic.csv
"""

import math
import random


def main() -> None:
    draws = random.Random(0)
    print("id,batch,yeast,warmth,water,risen")
    for batch in range(120):
        kitchen, luck = draws.gauss(24, 2), draws.gauss(0, 0.4)
        for loaf in range(5):
            yeast, warmth = draws.uniform(2, 12), draws.gauss(kitchen, 2.5)
            water = draws.gauss(68, 4)
            proof = (yeast - 7) / 3 + (warmth - 24) / 3.2
            odds = 2.5 - 2 * (proof - 0.4) ** 2 + (water - 68) / 8 + luck
            risen = int(draws.random() < 1 / (1 + math.exp(-odds)))
            print(
                f"{5 * batch + loaf + 1},b{batch:03},{yeast:.1f},{warmth:.1f},{water:.0f},{risen}"
            )


if __name__ == "__main__":
    main()
