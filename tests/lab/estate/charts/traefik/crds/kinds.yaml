# Traefik's kinds, without their schemas.
apiVersion: v1
kind: List
items:
  - &kind
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: ingressroutes.traefik.io}
    spec: &spec
      names: {kind: IngressRoute, plural: ingressroutes}
      group: traefik.io
      scope: Namespaced
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - <<: *kind
    metadata: {name: ingressroutetcps.traefik.io}
    spec: {<<: *spec, names: {kind: IngressRouteTCP, plural: ingressroutetcps}}
  - <<: *kind
    metadata: {name: ingressrouteudps.traefik.io}
    spec: {<<: *spec, names: {kind: IngressRouteUDP, plural: ingressrouteudps}}
  - <<: *kind
    metadata: {name: middlewares.traefik.io}
    spec: {<<: *spec, names: {kind: Middleware, plural: middlewares}}
  - <<: *kind
    metadata: {name: middlewaretcps.traefik.io}
    spec: {<<: *spec, names: {kind: MiddlewareTCP, plural: middlewaretcps}}
  - <<: *kind
    metadata: {name: serverstransports.traefik.io}
    spec: {<<: *spec, names: {kind: ServersTransport, plural: serverstransports}}
  - <<: *kind
    metadata: {name: serverstransporttcps.traefik.io}
    spec: {<<: *spec, names: {kind: ServersTransportTCP, plural: serverstransporttcps}}
  - <<: *kind
    metadata: {name: tlsoptions.traefik.io}
    spec: {<<: *spec, names: {kind: TLSOption, plural: tlsoptions}}
  - <<: *kind
    metadata: {name: tlsstores.traefik.io}
    spec: {<<: *spec, names: {kind: TLSStore, plural: tlsstores}}
  - <<: *kind
    metadata: {name: traefikservices.traefik.io}
    spec: {<<: *spec, names: {kind: TraefikService, plural: traefikservices}}
