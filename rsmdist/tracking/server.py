"""MLflow's own web application, whose pages start as leaderboards; see `leaderboard.js`."""

import json
import os
from pathlib import Path

import flask
import mlflow.server
from mlflow.server.fastapi_app import create_fastapi_app
from mlflow.server.handlers import initialize_backend_stores

from rsmdist.tracking.runs import SCORE

URI = os.environ["MLFLOW_TRACKING_URI"]
SCRIPT = Path(__file__).with_name("leaderboard.js").read_bytes()


@mlflow.server.app.after_request
def _with_script(response: flask.Response) -> flask.Response:
    if flask.request.path == "/" and response.status_code == 200:
        response.direct_passthrough = False
        page = response.get_data().replace(b"<head>", b"<head><script>%s</script>" % SCRIPT, 1)
        return flask.Response(page, mimetype="text/html", headers={"Cache-Control": "no-store"})
    return response


@mlflow.server.app.after_request
def _with_the_score_first(response: flask.Response) -> flask.Response:
    """Metrics come in the order of their writing, and the compare page plots the first."""
    asked = flask.request.path.endswith(("/mlflow/runs/get", "/mlflow/runs/search"))
    if asked and response.status_code == 200:
        found = json.loads(response.get_data())
        for run in found.get("runs") or [found.get("run", {})]:
            run.get("data", {}).get("metrics", []).sort(key=lambda own: own["key"] != SCORE)
        response.set_data(json.dumps(found))
    return response


@mlflow.server.app.before_request
def _afresh() -> None:
    """A browser may hold the page of a plain MLflow server that had this port."""
    if flask.request.path == "/":
        for condition in ("HTTP_IF_NONE_MATCH", "HTTP_IF_MODIFIED_SINCE"):
            flask.request.environ.pop(condition, None)


initialize_backend_stores(URI, URI)
app = create_fastapi_app()
