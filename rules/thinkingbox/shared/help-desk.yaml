# A help desk whose tools answer with the whole row as they stored it. Travel's drops some tags, and has its own contracts.
include: [help-desk-base.yaml]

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
        copy: asUpdated(args.item, result.item)
        allowNoop: true
