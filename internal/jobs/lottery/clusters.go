package lottery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"steward/internal/access"
	"steward/internal/keyname"
	"steward/internal/mail"
	"steward/internal/message"
	"steward/internal/problem"
	"steward/internal/store"
	"steward/internal/words"
)

// stemOf is the same for ana1@ and ana22@ at one domain, and for numbers that differ in their last two digits.
func stemOf(mailbox string) string {
	user, domain, isAddress := strings.Cut(mailbox, "@")
	stem := strings.TrimRight(user, "0123456789._-")
	if len(stem) < 2 { // a phone number, or an address that is a number
		stem = user[:max(len(user)-2, 0)]
	}
	if !isAddress {
		return stem + "…"
	}
	return stem + "…@" + domain
}

// A Cluster is sign-ups that have something in common.
type Cluster struct {
	Trait   string      `json:"trait" enum:"mailbox,stem,network"`
	Value   string      `json:"value"`
	Count   int         `json:"count"`
	Removed int         `json:"removed"`
	First   []Exclusion `json:"first" doc:"Some of them. Those who are removed have a reason."`
}

// A trait is something that entries by one person may share.
type trait struct {
	name  string
	of    func(store.SignUp) string
	least int // how many mailboxes must share it to be pointed out
}

func mailboxOf(e store.SignUp) string { return mail.Mailbox(string(e.Person)) }

var traits = []trait{
	{"mailbox", mailboxOf, 1},
	{"stem", func(e store.SignUp) string { return stemOf(mailboxOf(e)) }, 3},
	{"network", func(e store.SignUp) string { return e.Network }, 5}, // a household shares one
}

// groups returns the positions of the entries that share each value, where several do.
func (t trait) groups(entries []store.SignUp) map[string][]int {
	first := make(map[string]int, len(entries))
	groups := map[string][]int{}
	for i, e := range entries {
		value := t.of(e)
		earlier, seen := first[value]
		switch {
		case !seen:
			first[value] = i
		case groups[value] == nil:
			groups[value] = []int{earlier, i}
		default:
			groups[value] = append(groups[value], i)
		}
	}
	return groups
}

func (t trait) suspects(entries []store.SignUp, members []int) bool {
	var mailboxes []string
	for _, i := range members {
		if mailbox := mailboxOf(entries[i]); !slices.Contains(mailboxes, mailbox) {
			mailboxes = append(mailboxes, mailbox)
		}
		if len(mailboxes) >= t.least {
			return true
		}
	}
	return false
}

// clusters returns the few largest of each trait.
func (s *Service) clusters(ctx context.Context, l store.Lottery, entries []store.SignUp) ([]Cluster, error) {
	const largest, shown = 10, 8
	removals, err := s.db.Removals(ctx, l.ID)
	if err != nil {
		return nil, err
	}
	reasons := map[keyname.Name]message.Message{}
	for _, r := range removals {
		reasons[r.Entrant] = message.New("lottery.removed_by", r.RemovedBy, r.Reason)
	}
	clusters := []Cluster{}
	for _, t := range traits {
		groups := t.groups(entries)
		maps.DeleteFunc(groups, func(_ string, members []int) bool { return !t.suspects(entries, members) })
		values := slices.SortedFunc(maps.Keys(groups), func(a, b string) int { return cmp.Or(len(groups[b])-len(groups[a]), cmp.Compare(a, b)) })
		for _, value := range values[:min(len(values), largest)] {
			members := groups[value]
			cluster := Cluster{Trait: t.name, Value: value, Count: len(members)}
			for _, i := range members {
				e := entries[i]
				if reasons[e.Entrant] != "" {
					cluster.Removed++
				}
				if len(cluster.First) == shown {
					continue
				}
				cluster.First = append(cluster.First, Exclusion{Entrant: e.Entrant, Name: e.Name, Reason: reasons[e.Entrant], Removed: reasons[e.Entrant] != ""})
			}
			clusters = append(clusters, cluster)
		}
	}
	return clusters, nil
}

// ClusterRemoval asks for everyone in a cluster to be removed.
type ClusterRemoval struct {
	Trait  string `json:"trait" enum:"mailbox,stem,network"`
	Value  string `json:"value"`
	Count  int    `json:"count" doc:"As you saw it. Those who signed up after that many stay in."`
	Reason string `json:"reason"`
}

// RemoveCluster is Remove for each of a cluster's entrants.
func (s *Service) RemoveCluster(ctx context.Context, by access.Actor, ref string, c ClusterRemoval) error {
	if err := words.Line("reason", "lottery.the_reason", &c.Reason); err != nil {
		return err
	}
	l, err := s.db.Lottery(ctx, ref)
	if err != nil {
		return err
	}
	known := slices.IndexFunc(traits, func(t trait) bool { return t.name == c.Trait })
	if known < 0 || c.Count < 1 || c.Count > MaxExclusions {
		return problem.Field("count", "lottery.bad_cluster", MaxExclusions)
	}
	members, err := s.signUpsInOrder(ctx, l, func(e store.SignUp) bool { return traits[known].of(e) == c.Value })
	if err != nil {
		return err
	}
	members = members[:min(len(members), c.Count)]
	removals := make([]store.Removal, len(members))
	for i, m := range members {
		removals[i] = store.Removal{LotteryID: l.ID, Entrant: m.Entrant, Reason: c.Reason, RemovedBy: by.Name, RemovedAt: store.Now()}
		if c.Trait == "mailbox" {
			removals[i].Mailbox = c.Value
		}
	}
	audit := message.New("lottery.audit_remove_cluster", message.New("count.entrants", len(members)), l.Name)
	return s.whileOpen(ctx, by, l.ID, audit, func(tx store.Tx) (bool, error) { return s.db.AddRemovals(tx, removals...) })
}

// keepMailboxesOut removes the new sign-ups whose whole mailbox has been removed.
func (s *Service) keepMailboxesOut(tx store.Tx, l store.Lottery, entries []store.SignUp) error {
	barred, err := s.db.MailboxRemovals(tx, l.ID)
	if len(barred) == 0 {
		return err
	}
	var removals []store.Removal
	for _, entry := range entries {
		mailbox := mailboxOf(entry)
		if at := slices.IndexFunc(barred, func(r store.Removal) bool { return r.Mailbox == mailbox }); at >= 0 {
			removal := barred[at]
			removal.Entrant = entry.Entrant
			removals = append(removals, removal)
		}
	}
	_, err = s.db.AddRemovals(tx, removals...)
	return err
}
