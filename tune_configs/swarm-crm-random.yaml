# Swarm-CRM has nothing to tune, so this draws how its agents share what they learn.
task: PickupDeliveryScattered-v0
algo: swarm-crm
steps: 600
samples: 4
params:
  tables: {choice: [shared, gossip]}
