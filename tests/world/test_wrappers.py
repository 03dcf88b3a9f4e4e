import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence

from playing import rollout
from pobe_agents import run
from pobe_gym import InputError, wrappers

TRACKED = ["PreviousAction", "SignalStatistics", "Belief", "FictitiousReward", "InferredReward"]


def replaying(outcomes, env_id="pobe/Treatment-v0"):
    return gym.make(env_id, opponent=f"replay(outcomes={outcomes})")


def played(env, actions):
    env.reset(seed=0)
    return [env.step(action) for action in actions]


def test_previous_action():
    env = wrappers.PreviousAction(replaying([1, 1]))
    assert env.reset()[0].tolist() == [0, 0, 0, 1, 0, 0, 1]
    assert [step[0].nonzero()[0].tolist() for step in played(env, [0, 1])] == [[0, 4], [2, 5]]


def test_signal_statistics():
    env = wrappers.SignalStatistics(replaying([1, 0, 1]), memory=2)
    episode, recent = played(env, [1, 0, 1])[-1][0].reshape(2, -1)
    assert episode == pytest.approx([1 / 3, 2 / 3, 2**-0.5, 3**-0.5, 1, 0.5 / 3, 2.5 / 3])
    # Discounted by halves, the rounds weigh 1/4, 1/2 and 1.
    assert recent == pytest.approx([2 / 7, 5 / 7, 1.5**-0.5, 2 / 3, 1, 2 / 9, 7 / 9])


def test_fictitious_reward_is_paid_at_the_end_of_each_stage():
    env = wrappers.FictitiousReward(replaying([0, 0, 0, 2, 2, 2], "pobe/Routing-v0"), stage=4)
    # At α = 3/4, link 1 was up in at least 2 of 4 rounds; then signal b alone proves link 3.
    rewards = [step[1] for step in played(env, [0, 0, 0, 0, 2, 2])]
    assert rewards == pytest.approx([0, 0, 0, 2, 0, 2])


def test_inferred_reward_is_the_posterior_mean_where_the_outcome_shows():
    env = wrappers.InferredReward(replaying([0, 0, 1, 0], "pobe/LabelEfficient-v0"))
    # After asking twice and hearing ham twice, Laplace's rule gives spam 1/4.
    assert [step[1] for step in played(env, [0, 0, 1, 2])] == pytest.approx([-1, -1, -0.25, -0.75])


def test_delayed_signals():
    env = wrappers.DelayedSignals(replaying([1, 0, 1, 1]), delay=2)
    for _ in range(2):
        steps = played(env, [1, 1, 0, 0])
        assert [step[:2] for step in steps] == [(3, 0), (3, 0), (2, 1), (1, 0)]
        assert [step[4]["outcome"] for step in steps] == [1, 0, 1, 1]


@pytest.mark.parametrize("name", TRACKED)
def test_a_late_signal_is_paired_with_the_action_that_it_answers(name):
    def base():
        return gym.make("pobe/DynamicPricing-v0")

    actions = np.random.default_rng(0).integers(5, size=60)
    prompt = played(getattr(wrappers, name)(base()), actions)
    late = played(getattr(wrappers, name)(wrappers.DelayedSignals(base(), 3)), actions)
    assert [step[1] for step in late[:3]] == [0, 0, 0]
    assert data_equivalence([step[:2] for step in late[3:]], [step[:2] for step in prompt[:-3]])


@pytest.mark.parametrize("name", [*TRACKED, "RecordRegret"])
def test_wrappers_use_the_action_that_was_really_played(name):
    def base():
        return gym.make("pobe/DynamicPricing-v0", max_episode_steps=20)

    actions = np.random.default_rng(0).integers(5, size=20)
    from_ten = gym.spaces.Discrete(5, start=10)
    shifted = gym.wrappers.TransformAction(base(), lambda action: action - 10, from_ten)
    wrapper = getattr(wrappers, name)
    assert data_equivalence(
        played(wrapper(shifted), actions + 10), played(wrapper(base()), actions)
    )


def test_record_regret():
    steps = played(wrappers.RecordRegret(replaying([0, 0, 0, 1])), [0, 1, 1, 1])
    assert "pobe_regret" not in steps[-2][4]
    scores = [
        steps[-1][4][key] for key in ("avg_reward", "bayes_regret", "pobe_regret", "convex_regret")
    ]
    assert scores == pytest.approx([0.5, 1, 1, 0.5])


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
def test_wrappers_stack_in_any_order_and_rebuild_from_json():
    def rewarded(env):
        return wrappers.FictitiousReward(env, stage=np.int64(7), rescaled=True)

    def observed(env):
        return wrappers.SignalStatistics(env, memory=5)

    def base():
        env = gym.make("pobe/ProbeRouting-v0", max_episode_steps=25)
        return wrappers.RecordRegret(wrappers.DelayedSignals(env, delay=3))

    env = rewarded(observed(base()))
    check_env(env)
    assert rollout(env) == rollout(observed(rewarded(base())))
    assert rollout(env) == rollout(gym.make(EnvSpec.from_json(env.spec.to_json())))


def test_the_wrong_kind_of_environment_is_refused():
    for wrapper in (wrappers.PreviousAction, wrappers.ReactiveAdversary):
        for env in (gym.make("FrozenLake-v1"), gym.make_vec("pobe/Routing-v0", 2)):
            with pytest.raises(InputError, match="wraps one pobe-gym environment"):
                wrapper(env)


def test_record_video(tmp_path):
    env = gym.make("pobe/Routing-v0", render_mode="rgb_array", max_episode_steps=5)
    env = gym.wrappers.RecordVideo(env, str(tmp_path / "video"))
    played(env, [0, 1, 2, 0, 1])
    env.close()
    (video,) = (tmp_path / "video").glob("*.mp4")
    assert video.stat().st_size > 5000


def test_an_agent_that_owns_its_loop_waits_for_its_signals():
    class Watcher:
        def play_episode(self, env, horizon):
            env = wrappers.PreviousAction(env)
            env.reset()
            self.seen = [env.step(t % 2)[0].nonzero()[0].tolist() for t in range(1, horizon + 1)]

    run("treatment", watcher := Watcher(), "stationary(q=[0, 1])", horizon=5, delay=2, batch=2)
    assert watcher.seen == [[3, 6]] * 3 + [[2, 5], [0, 4]]


def test_with_delays_by_signal_each_waits_for_the_slowest():
    env = gym.make("pobe/Treatment-v0", opponent="stationary(q=[1, 0])")
    env = wrappers.DelayedSignals(env, {"c": [1, 2]})
    env.reset()
    assert [env.step(1)[0] for _ in range(3)] == [3, 3, 1]
