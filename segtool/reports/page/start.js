function restorePage() {
  restoreControls();
  listImages();
  followAddress();
}

addEventListener("popstate", restorePage);
restorePage();
if (report.best) revealSetting(report.best.column);
