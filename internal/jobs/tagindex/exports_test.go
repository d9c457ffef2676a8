package tagindex_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"steward/internal/jobs/tagindex"
	"steward/internal/keyname"
	"steward/internal/store"
	kit "steward/internal/testkit"
)

func rebuildFrom(t *testing.T, s *kit.Steward, source tagindex.Source, file string) store.Run {
	p := from(source)
	p.Upload = kit.Must(s.Store.SaveUpload(t.Context(), "", "export", strings.NewReader(file)))(t).ID
	return s.Try(tagindex.Kind, p)
}

func TestExportsAreReadAsTheShopMeantThem(t *testing.T) {
	s, r := start(t)
	for name, c := range map[string]struct {
		source tagindex.Source
		file   string
		want   sets
	}{
		"Shopify's URL handle":     {file: "Title,URL handle,SKU,Tags\nMug,mug,M-1,red\n,mug,M-2,\n", want: sets{"red": {"mug"}}},
		"spaces after a quote":     {tagindex.Source{IDColumn: "slug", Separator: "|"}, "slug,tags\n\"mug\"   ,\"red|big\"   \n", sets{"red": {"mug"}, "big": {"mug"}}},
		"WooCommerce's apostrophe": {tagindex.Source{IDColumn: "ID"}, "ID,Tags\n1,\"'-5%, red\"\n2,\"red, -5%\"\n", sets{"-5%": {"1", "2"}, "red": {"1", "2"}}},
		"folded case":              {tagindex.Source{FoldCase: true}, "Handle,Tags\na,\"ΦΩΣ, CAFE\u0301\"\nb,\"φως, café\"\n", sets{"φως": {"a", "b"}, "café": {"a", "b"}}},
		"several possible ids":     {file: "ID,SKU,Tags\n1,M-1,red\n", want: sets{}},
	} {
		r.Run("FLUSHALL")
		run := rebuildFrom(t, s, c.source, c.file)
		kit.Equal(t, name, kit.Sets(t, r, "tag:"), c.want)
		kit.Equal(t, name+": it asks", run.State == store.Paused, len(c.want) == 0)
	}
}

func TestAWorkbooksUnreadableCellsLeaveTheirItemsAlone(t *testing.T) {
	s, r := start(t)
	r.Run("SADD", "tag:old", "mug", "cap", "hat", "pen")
	book := excelize.NewFile()
	defer book.Close()
	for i, row := range [][]any{{"Handle", "Tags"}, {"mug", "red"}, {"cap"}, {"hat", "#N/A"}, {"pen"}} {
		kit.OK(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	var file strings.Builder
	kit.OK(t, errors.Join(book.MergeCell("Sheet1", "B2", "B3"), book.SetCellFormula("Sheet1", "B5", `"new"`), book.Write(&file)))

	run := rebuildFrom(t, s, tagindex.Source{}, file.String())
	kit.Equal(t, "the sets", kit.Sets(t, r, "tag:"), sets{"red": {"cap", "mug"}, "old": {"hat", "pen"}})
	kit.Equal(t, "reported", kit.Result[tagindex.Result](t, run).UnreadableItems, []keyname.Name{"hat", "pen"})
}
