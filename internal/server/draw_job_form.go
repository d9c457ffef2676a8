package server

import (
	"strings"

	"steward/internal/jobs/lottery"
	"steward/internal/keyname"
	"steward/internal/store"
)

// drawJobForm is the fields of a recurring draw.
type drawJobForm struct{}

func (drawJobForm) fill(f *form, params store.Doc) error {
	var p lottery.DrawParams
	if err := params.Decode(&p); err != nil {
		return err
	}
	f.Set("set", string(p.Set))
	f.Set("target", p.Target)
	f.Set("region", p.Region)
	f.setPrizes(p.Prizes, p.Reserves)
	return nil
}

func (drawJobForm) read(f *form, _ store.Doc) (store.Doc, error) {
	return store.NewDoc(lottery.DrawParams{Set: keyname.Name(f.Get("set")), Target: f.target(), Prizes: f.prizes(), Reserves: f.number("reserves"),
		Region: strings.TrimSpace(f.Get("region")),
	})
}
