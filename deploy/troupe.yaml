# The keys are the flags of `troupe serve`. As it stands, this is one node on loopback.
data: /var/lib/troupe

# One node of three:
# id: n1
# peers: {n1: "10.0.0.1:7481", n2: "10.0.0.2:7481", n3: "10.0.0.3:7481"}
# certs: /etc/troupe/certs
# http: 0.0.0.0:7470
# nats-listen: 0.0.0.0:4222
# nats-route-listen: 0.0.0.0:6222
