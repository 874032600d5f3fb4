"""A real server with no worker, whose trainings the test runs itself."""

from contextlib import contextmanager, nullcontext
from urllib.parse import urlencode

from priorly.service.settings import Settings
from priorly.service.store.database import Database
from priorly.service.worker.foreground import train_now
from tests.deployment import Deployment
from tests.nginx import behind_nginx

MARKUP = '<img src=x onerror="alert(1)"></a> &amp; a/b?c#d%20'


class Site:
    def __init__(self, server, key, database, settings):
        self.server, self.key, self.database, self.settings = server, key, database, settings
        self.call, self.url = self.server.call, str(self.server.base_url).rstrip("/")

    def open(self, page, name, /, **parameters):
        """Follow a link that signs in, as the admin unless a `key` is given."""
        page.goto(f"{self.url}/#{name}?{urlencode({'key': self.key} | parameters)}")

    def new_key(self, role):
        return self.call("POST", "/v1/admin/keys", {"role": role})

    def rate(self, rows):
        ratings = [{"user_id": user, "item_id": item, "rating": rating} for user, item, rating in rows]
        self.call("POST", "/v1/ratings", {"ratings": ratings})

    def train(self, quick=True):
        training = train_now(self.database, self.settings, quick=quick, show=lambda stage, done: None)
        assert training.model_version, training.error
        return training.model_version


@contextmanager
def open_site(folder, database_url=None, is_proxied=False):
    settings = Settings(database_url=database_url or f"sqlite:///{folder}/priorly.db")
    with (
        Deployment(settings.database_url, folder) as deployment,
        Database.open(settings) as database,
        behind_nginx(deployment) if is_proxied else nullcontext(deployment.serve("--no-worker")) as server,
    ):
        yield Site(server, deployment.key, database, settings)


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def stat(within, label):
    return within.locator(f"dt:text-is('{label}') + dd")


def listed(page):
    return page.locator(".forest > ol > li > .row .name a")


def titles(site, **request):
    return [entry["title"] for entry in site.call("POST", "/v1/recommendations", request)["recommendations"]]
