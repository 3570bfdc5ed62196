import pytest

from slotproof import EpisodeSettings
from tests.support.meetings import sloped


@pytest.fixture
def play(client):
    """Opens an episode, and gives the agent's handle and a way to read the operator's view."""

    def open_episode(task=None, **settings):
        opened = client.create_episode(task or sloped(), settings=EpisodeSettings(**settings))
        return client.join(opened.token), lambda **how: client.get_episode(opened.episode_id, **how)

    return open_episode
