# sika workflow run examples/workflows/customer-service.yaml --input '{"message": "Where is order A1001?"}'
#
# It answers, and then waits for the parcel. A server takes that news as
#   POST /api/threads/ID/events  {"name": "shipping", "data": {"status": "delivered"}}
# The two orders are made-up samples; a shop would give `order` and `shipping` a `tool`.
name: customer-service
description: Answers a customer about an order, and tells them when its parcel moves.

input:
  message: {type: string}

state:
  orders:
    default:
      A1001: {item: Desk lamp, parcel: SF-88213}
      A1002: {item: Keyboard, parcel: SF-88470}
  parcels:
    default:
      SF-88213: {status: in transit, place: Hangzhou}
      SF-88470: {status: delivered, place: Shanghai}

output: [intent, order, shipping, reply, notice]

nodes:
  intent:
    model:
      system: Say what the customer wants. Give the order number only if the message has one.
      prompt: "{{ message }}"
      schema:
        type: object
        properties:
          kind: {type: string, enum: [order, other]}
          order_id: {type: string}
        required: [kind]
    retries: 2
    next:
      - {to: order, when: intent.kind == 'order' and intent.order_id}
      - {to: which_order, when: intent.kind == 'order' and not intent.order_id}
      - {to: reply, else: true}

  which_order:
    ask:
      question: What is your order number?
      schema: {type: string}
    next: order

  order:
    set:
      order: "{{ orders[(which_order or intent.order_id) | trim | upper] or none }}"
    next:
      - {to: shipping, when: order}
      - {to: reply, else: true}

  shipping:
    set:
      shipping: "{{ parcels[order.parcel] }}"
    next: reply

  reply:
    model:
      system: You answer a shop's customers, briefly and in their language. State only the facts that you are given.
      prompt: |
        Customer: {{ message }}
        Order: {{ order or "none found" }}
        Shipping: {{ shipping or "unknown" }}
    next: send

  send:
    say: "{{ reply }}"
    next: {to: parcel_moves, when: shipping and shipping.status != 'delivered'}

  parcel_moves:
    wait: {event: shipping}
    timeout: 30d
    on_error: end
    next: notice

  notice:
    say: "Your {{ order.item | lower }} is now {{ parcel_moves.status }}."
    next: {to: parcel_moves, when: parcel_moves.status != 'delivered', max: 20}
