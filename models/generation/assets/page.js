// A browser has only so many players, so a row holds its videos just while it is in view.
const rows = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    for (const video of target.querySelectorAll("video")) {
      if (isIntersecting) video.src = video.dataset.src;
      else video.removeAttribute("src");
      video.load();
    }
  }
});

// A result and its target start, stop and seek together.
for (const row of document.querySelectorAll("section")) {
  const videos = [...row.querySelectorAll("video")];
  const play = () => videos.forEach((video) => video.play().catch(() => {}));
  const seek = (time) => {
    for (const video of videos) if (Math.abs(video.currentTime - time) > 0.01) video.currentTime = time;
  };
  for (const video of videos) {
    video.onloadeddata = () => videos.every((each) => each.readyState >= each.HAVE_CURRENT_DATA) && play();
    video.onplay = play;
    video.onended = () => {
      seek(0);
      play();
    };
    video.onpause = () => {
      if (video.ended || !video.paused) return;
      videos.forEach((each) => each.pause());
      seek(video.currentTime);
    };
    video.onseeking = () => video.paused && seek(video.currentTime);
  }
  rows.observe(row);
}
