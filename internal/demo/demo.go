// Package demo sets up a sample shop to try Steward on. It uses only a private Redis and a data folder of its own.
package demo

import (
	_ "embed" // for the shop's file
	"net"
	"net/http"
	"strings"
	"uuid"

	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"steward/internal/access"
	"steward/internal/app"
	"steward/internal/jobs/lottery"
	"steward/internal/mail"
	"steward/internal/manifest"
	"steward/internal/queue"
	"steward/internal/store"
)

// Demo is a Steward that is thrown away when it is closed.
type Demo struct {
	*app.App
	// Link is the secret of a link that signs in as the demo's admin.
	Link string

	dir  string
	shop *http.Server // stands for the application
}

// Open makes the demo. Of the settings it takes nothing that could lead to the user's own data.
func Open(ctx context.Context, given app.Settings) (*Demo, error) {
	dir, err := os.MkdirTemp("", "steward-demo-")
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	d := &Demo{dir: dir, shop: &http.Server{ReadHeaderTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"warmed": 2000}`)
	})}}
	go func() { _ = d.shop.Serve(listener) }() // until it is closed
	d.App, err = app.Open(ctx, app.Settings{
		Data: dir, Target: app.Verbatim{"shop=" + queue.PrivateURL(dir)}, LotteryPrefix: "lottery:",
		Endpoint:  app.Verbatim{"shop=http://" + listener.Addr().String()},
		PublicURL: given.PublicURL, EntrantURL: given.EntrantURL, Beacon: given.Beacon, KeepDays: given.KeepDays, HeavyLimit: given.HeavyLimit, Lease: given.Lease,
	})
	if err != nil {
		return nil, errors.Join(err, d.shop.Close(), os.RemoveAll(dir))
	}
	d.Lotteries.Outbox.Transport = new(mail.Tray)
	if err = d.Queue.Check(ctx); err == nil {
		err = d.stock(ctx)
	}
	if err == nil {
		err = d.setUp(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close removes the demo.
func (d *Demo) Close() error { return errors.Join(d.shop.Close(), d.App.Close(), os.RemoveAll(d.dir)) }

var tags = []string{"summer", "sale", "kitchen", "linen", "gift", "new", "outdoor", "特價", "organic", "kids", "SALE"}

// stock fills the private Redis with sessions, cached pages, products whose tag sets have drifted, and entrants.
func (d *Demo) stock(ctx context.Context) error {
	pipe := d.Queue.Scratch().Pipeline()
	for i := range 20_000 {
		if i%5 == 0 {
			pipe.Set(ctx, fmt.Sprintf("session:live:%06d", i), `{"cart":[]}`, 24*time.Hour)
		} else {
			pipe.Set(ctx, fmt.Sprintf("session:stale:%06d", i), `{"cart":[]}`, 0)
		}
	}
	for i := range 2000 {
		id, first, second := fmt.Sprint("p", i), tags[i%3], tags[3+i*i%17%8]
		pipe.HSet(ctx, "product:"+id, "title", fmt.Sprint("Product ", i), "tags", first+", "+second)
		pipe.Set(ctx, "cache:page:"+id, "<html>…</html>", 0)
		pipe.Set(ctx, fmt.Sprintf("user:%d:profile", i), "{}", 0)
		pipe.SAdd(ctx, "tag:"+first, id)
		if i%25 != 0 {
			pipe.SAdd(ctx, "tag:"+second, id)
		}
		if i%40 == 0 {
			pipe.SAdd(ctx, "tag:winter", id)
		}
		if i < 500 {
			pipe.SAdd(ctx, "lottery:spring", fmt.Sprintf("customer%d@example.com", i))
		}
	}
	d.leak(ctx, pipe)
	_, err := pipe.Exec(ctx)
	return err
}

func (d *Demo) setUp(ctx context.Context) error {
	by := access.Actor{Name: "demo", Role: access.Admin, Origin: access.Terminal}
	user, err := d.Accounts.AddUser(ctx, by, by.Name, by.Role, rand.Text())
	if err != nil {
		return err
	}
	if d.Link, err = d.Accounts.SignInLink(ctx, user); err != nil {
		return err
	}
	l, err := d.Lotteries.Create(ctx, by, lottery.Rules{
		Name: "Spring giveaway", Set: "lottery:spring", Reserves: 3, DrawAt: time.Now().Add(72 * time.Hour).Truncate(time.Hour),
		Prizes: []store.Prize{{Name: "Weekend for two", Quantity: 1}, {Name: "Linen set", Quantity: 3}, {Name: "Gift card", Quantity: 8}},
		SignUp: true, Colour: "#b0305c", ClaimWithin: "7d",
		Description: "The new linen has arrived, and we are celebrating. Enter for a weekend by the sea.",
		Terms:       "One entry for each person. Staff may not take part. We use your details only for this draw.",
	})
	if err != nil {
		return err
	}
	if _, err := d.Lotteries.Publish(ctx, by, l.ID, true); err != nil {
		return err
	}
	_, err = d.Manifests.Apply(ctx, by, shopFile, manifest.Options{})
	return err
}

//go:embed shop.yaml
var shopFile string

// leak adds what an analysis should find: carts that never expire, a stream that nobody trims, and three forgotten reports.
func (d *Demo) leak(ctx context.Context, pipe redis.Pipeliner) {
	for i := range 30_000 {
		pipe.Set(ctx, fmt.Sprintf("cart:%s:items", uuid.New()), strings.Repeat(`{"product":"p7","count":1},`, 5+i%30), 0)
	}
	start := time.Now().AddDate(0, 0, -90)
	for i := range 60_000 {
		at := start.Add(time.Duration(i) * 2 * time.Minute)
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: "events:orders", ID: fmt.Sprint(at.UnixMilli(), "-0"), Values: []any{"order", i, "note", strings.Repeat("paid ", 25)}})
	}
	for month := range 3 {
		pipe.Set(ctx, "report:sales:"+start.AddDate(0, month, 0).Format("2006-01"), strings.Repeat("p7,1,19.90\n", 200_000), 0)
	}
}
