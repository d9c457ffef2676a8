package lottery

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"io"
	"slices"
	"sync"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/webp" // one more format to read

	"steward/internal/access"
	"steward/internal/problem"
	"steward/internal/store"
)

// Limits on a picture.
const (
	MaxPictureBytes  = 20 << 20
	MaxPicturePixels = 60_000_000
)

// pictureTurn lets one picture at a time be decoded, which can take a few hundred megabytes.
var pictureTurn sync.Mutex

// SetPicture puts a picture on a lottery's public page. With a nil file it takes it off.
func (s *Service) SetPicture(ctx context.Context, by access.Actor, ref string, file io.Reader) (err error) {
	var picture store.Picture
	if file != nil {
		if picture, err = redraw(file); err != nil {
			return err
		}
	}
	_, err = s.edit(ctx, ref, func(tx store.Tx, l *store.Lottery) error {
		picture.LotteryID = l.ID
		l.PictureID = fingerprint(string(picture.Data))
		if err := s.db.SavePicture(tx, picture); err != nil {
			return err
		}
		return s.save(tx, by, *l, "lottery.audit_picture", l.Name, orNone(l.PictureID))
	})
	return err
}

// Picture returns a lottery's picture.
func (s *Service) Picture(ctx context.Context, l store.Lottery) (store.Picture, error) {
	return s.db.Picture(ctx, l.ID)
}

// redraw keeps only a file's pixels, upright and at a size for phones. So no script and no camera's location is published.
func redraw(file io.Reader) (store.Picture, error) {
	const widest, tallest = 1400, 2000
	data, err := io.ReadAll(io.LimitReader(file, MaxPictureBytes+1))
	if err != nil {
		return store.Picture{}, err
	}
	unreadable := problem.Field("picture", "lottery.bad_picture")
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	if len(data) > MaxPictureBytes || int64(size.Width)*int64(size.Height) > MaxPicturePixels {
		return store.Picture{}, problem.Field("picture", "lottery.large_picture", MaxPictureBytes>>20, MaxPicturePixels/1_000_000)
	}
	if err != nil || size.Width*size.Height == 0 || !slices.Contains([]string{"jpeg", "png", "gif", "webp"}, format) {
		return store.Picture{}, unreadable
	}
	pictureTurn.Lock()
	defer pictureTurn.Unlock()
	decoded, err := imaging.Decode(bytes.NewReader(data), imaging.AutoOrientation(true))
	if err != nil {
		return store.Picture{}, unreadable
	}
	fitted := imaging.Fit(decoded, widest, tallest, imaging.CatmullRom)
	encoding, contentType := imaging.JPEG, "image/jpeg"
	if !fitted.Opaque() {
		encoding, contentType = imaging.PNG, "image/png"
	}
	var encoded bytes.Buffer
	if err := imaging.Encode(&encoded, fitted, encoding, imaging.JPEGQuality(85)); err != nil {
		return store.Picture{}, fmt.Errorf("encode the picture: %w", err)
	}
	return store.Picture{Type: contentType, Data: encoded.Bytes()}, nil
}
