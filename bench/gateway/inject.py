import os


def request(flow):
    headers = flow.request.headers
    headers["authorization"] = headers["authorization"].replace(os.environ["PLACEHOLDER"], os.environ["SECRET"])
