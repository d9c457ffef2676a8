indexes:
  - name: products
    hashes: "product:*"
    field: tags

jobs:
  - name: Nightly
    kind: workflow
    cron: "0 3 * * *"
    timeout: 30m
    expect_every: 25h
    params:
      steps:
        - job: Rebuild products
        - job: Clear the listing cache
        - job: Warm up
        - job: Send the digest
          always: true
  - name: Clear the listing cache
    kind: purge
    params: { patterns: ["cache:page:*"], max: 10000 }
  - name: Warm up
    kind: call
    params: { endpoint: shop, path: /cache/warm }
  - name: Send the digest
    kind: enqueue
    params: { type: "email:digest", payload: '{"period": "day"}' }
  - name: Clear stale sessions
    kind: purge
    cron: "30 2 * * *"
    params: { patterns: ["session:*"], no_ttl: true, max: 50000, backup: true }
  - name: forget-user
    kind: purge
    events: true
    params: { patterns: ["user:${id}:*"] }

inboxes:
  - name: events
    lists: ["queue:urgent", "queue:normal", "queue:slow"]
