"""No order of keys ends the app, whatever it was opened on."""

import os
from random import Random

import pytest

from harness import app_on, manifest, node, using
from pipewhy_tui.app.keys import BY_NAME

KEYS = [name for name in BY_NAME if name not in ("q", "question_mark")] + ["enter", "j"] * 6
SEEDS = range(int(os.environ.get("RANDOM_KEY_SEEDS", "1")))


async def press_at_random(app, seed):
    random = Random(seed)
    async with using(app, random.choice([(80, 24), (130, 30), (40, 12)])) as user:
        for _ in range(8):
            for key in random.choices(KEYS, k=12):
                app.keyboard.press(key, key if len(key) == 1 else None)
            await user.press()
            assert app.is_running and "pipewhy" in user.screen
    assert app.failure is None


@pytest.mark.parametrize("seed", SEEDS)
async def test_on_captures(own_demo, seed):
    await press_at_random(app_on(workspace=own_demo), seed)


@pytest.mark.parametrize("seed", SEEDS)
async def test_on_two_builds(folder, seed):
    for day in (1, 2):
        nodes = {"a": node("a"), f"v{day}": node(f"v{day}", "a")}
        folder.write(
            f"{day}.json", manifest(nodes=nodes, metadata={"generated_at": f"2025-01-0{day}"})
        )
    await press_at_random(app_on("1.json", "2.json"), seed)


@pytest.mark.parametrize("seed", SEEDS)
async def test_on_broken_records_with_observations(folder, seed):
    folder.write("x/checkpoints.csv", "checkpoint_id,parent_checkpoint_id\n1,\n2,1\n3,gone\n4,4\n")
    folder.write(
        "x/observations.csv", "checkpoint,artifact,fingerprint\n1,a,x\n2,a,y\n2,b,y\n5,a,z\n"
    )
    folder.write("x/edges.csv", "source,target,relation\na,c,copy\nc,a,\n")
    await press_at_random(app_on("x"), seed)
