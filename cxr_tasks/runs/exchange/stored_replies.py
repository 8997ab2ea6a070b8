from cxr_tasks.runs.exchange.predictions import would_lose as would_lose
