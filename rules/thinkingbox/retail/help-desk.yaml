# The help desk's writes. An update answers with the whole stored row, right or wrong, so it is held to its arguments.

contracts:
  zendesk_create_item:
    writes:
      - insert: zendesk_${args.table}
        where: { id: result.item.id }
        copy: result.item

  zendesk_update_item:
    writes:
      - update: zendesk_${args.table}
        where: { id: args.id }
        # A list that is passed as null is emptied. Any other null leaves its column alone.
        copy: >-
          merge(given(args.item), pick(result.item, "updated_at"),
            "tags" in args.item && args.item.tags == null ? {"tags": []} : {})
        allowNoop: true
