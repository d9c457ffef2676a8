package manifest

import (
	"context"

	"steward/internal/inbox"
	"steward/internal/store"
)

func (p *plan) inbox(e entry[inbox.Spec]) error {
	old := p.now.inboxes[e.name]
	in, err := p.inboxes.Check(old, e.spec)
	if err != nil {
		return err
	}
	var before *inbox.Spec
	if old.ID != "" {
		before = new(inbox.SpecOf(old))
	}
	if changed, err := p.differs("inbox", e.name, before, new(inbox.SpecOf(in))); !changed {
		return err
	}
	p.before = append(p.before, func(ctx context.Context) error { return e.locate(p.inboxes.Prepare(ctx, old, in)) })
	p.write(e, old.ID == "", func(tx store.Tx) (string, error) { return in.ID, p.inboxes.Commit(tx, p.by, old, in) })
	return nil
}

func (p *plan) pruneInboxes(f file) error {
	for _, name := range unlisted(p.now.inboxes, p.now.applied, func(in store.Inbox) string { return in.ID }, f.inboxes) {
		old := p.now.inboxes[name]
		if _, err := p.differs("inbox", name, new(inbox.SpecOf(old)), nil); err != nil {
			return err
		}
		p.before = append(p.before, func(ctx context.Context) error { return cannotRemove(name, p.inboxes.Prepare(ctx, old, store.Inbox{})) })
		p.writes = append(p.writes, func(tx store.Tx) error { return cannotRemove(name, p.inboxes.Commit(tx, p.by, old, store.Inbox{})) })
	}
	return nil
}
