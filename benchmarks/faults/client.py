"""A client that knows what must be stored for its users."""

import http.client
import json
import random
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from tests import shop

WRITES_A_USER = 10


class CheckingClient:
    """Writes for users of its own, and reads from a replica chosen at random."""

    def __init__(self, number: int, ports: list[int], key: str) -> None:
        self.number, self.random = number, random.Random(number)
        self.connections = [http.client.HTTPConnection("127.0.0.1", port, timeout=120) for port in ports]
        self.headers = {"Authorization": f"Bearer {key}"}
        self.expected: set[tuple[str, str, float | str]] = set()
        """A user, an item, and a rating or a kind of interaction."""
        self.counts: Counter[str] = Counter()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Tries until a replica answers."""
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline:
            connection = self.random.choice(self.connections)
            try:
                connection.request(method, path, body and json.dumps(body), self.headers)
                answer = connection.getresponse()
                content = answer.read()
            except OSError, http.client.HTTPException:
                connection.close()
                self.counts["no connection"] += 1
            else:
                if answer.status < 300:
                    return json.loads(content or "null")
                if answer.status == 404:
                    return None
                self.counts["503" if answer.status == 503 else "500 or other error"] += 1
            time.sleep(0.1)
        raise TimeoutError(f"no answer to {method} {path}")

    def write(self, kind: str, method: str, path: str, body: Any = None) -> None:
        self.call(method, path, body)
        self.counts.update(["writes", kind])

    def run(self, is_over: Callable[[], bool]) -> None:
        while not is_over():
            self.counts["users"] += 1
            user = f"client-{self.number}-{self.counts['users']}"
            began, done = time.time(), self._act(user)
            self._change_scenario(user)
            ending = self.random.choice(["stays", "erasures", "merges"])
            if ending == "erasures":
                self.write(ending, "DELETE", f"/v1/users/{user}")
                self._send_late(user, shop.ITEMS[0], began)
                continue
            if ending == "merges":
                self.write(ending, "POST", f"/v1/users/{user}-known/merge", {"from_user_id": user})
                user += "-known"
            self.expected |= {(user, item, value) for item, value in done}

    def _act(self, user: str) -> list[tuple[str, float | str]]:
        """Rate, view and take back. Returns what stands."""
        rated: dict[str, float] = {}
        viewed = []
        for item in [f"new-{user}", *self.random.sample(shop.ITEMS, WRITES_A_USER - 1)]:
            path, before, dice = f"/v1/users/{user}/ratings/{item}", time.time(), self.random.random()
            if dice < 0.3:
                row = {"user_id": user, "item_id": item, "kind": "viewed", "at": before}
                self.write("interactions", "POST", "/v1/interactions", {"interactions": [row]})
                viewed.append((item, "viewed"))
                continue
            rated[item] = self.random.randint(1, 5)
            self.write("ratings", "PUT", path, {"rating": rated[item]})
            if dice < 0.4:
                self.write("deletions", "DELETE", path)
                self._send_late(user, item, before)
                del rated[item]
            if dice < 0.7:
                answer = self.call("GET", path) or {}
                is_fresh = answer.get("rating") == rated.get(item)
            else:  # always the same URL, so that a cache that outlived the write would show
                answer = self.call("GET", f"/v1/users/{user}/predictions?item_id=noir-0")
                is_fresh = answer["predictions"][0]["user_ratings"] == len(rated)
            if not is_fresh:
                print(f"stale: {user} has rated {rated}, and got {answer}", flush=True)
            self.counts.update(["reads"] if is_fresh else ["reads", "stale reads"])
        return [*rated.items(), *viewed]

    def _change_scenario(self, user: str) -> None:
        """The length of the next list shows whether the change counts. That list is also recorded as shown."""
        name, n = f"scenario-{self.number}", 1 + self.counts["scenarios"] % 9
        self.write("scenarios", "PUT", f"/v1/admin/scenarios/{name}", {"options": {"n": n}})
        listed = self.call("GET", f"/v1/users/{user}/recommendations?scenario={name}")["recommendations"]
        self.counts.update(["reads"] if len(listed) == n else ["reads", "stale reads"])

    def _send_late(self, user: str, item: str, at: float) -> None:
        """A write from before a deletion, as a queue might deliver it again."""
        self.write("late writes", "PUT", f"/v1/users/{user}/ratings/{item}", {"rating": 3, "rated_at": at})
